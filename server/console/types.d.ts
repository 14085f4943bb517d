// The parts of /openapi.json that the console reads.

type Fields = Record<string, unknown>;
type Child = Node | string | number | null | undefined | false | Child[];
/** Draws a page. It stops its timers and streams when the signal says that the page was left. */
type View = (id: string, signal: AbortSignal) => Promise<Child>;

/** What newer browsers have for numbers that a double cannot hold. */
interface JSON {
  rawJSON?(text: string): unknown;
  parse<T>(text: string, reviver: (key: string, value: unknown, context?: { source?: string }) => unknown): T;
}

interface Page<T> {
  items: T[];
  next: string | null;
}
interface Usage {
  input_tokens: number;
  output_tokens: number;
  cost?: number;
}
interface CallSummary {
  tool: string;
  args: Fields | null;
  ok: boolean | null;
  excerpt: string | null;
}
interface Summary {
  run: string;
  status: string;
  at: string;
  input: string | null;
  context: Fields;
  conversation: string | null;
  client: string | null;
}
interface Item {
  id: string;
  run: string;
  kind: string;
  worker: string;
  tool: string | null;
  args: Fields | null;
  why: string;
  approver: string;
  input: string;
  context: Fields;
  conversation: string | null;
  tried: CallSummary[];
  opened_at: string;
  expires_at: string | null;
}
interface Outcome {
  run: string;
  status: string;
  reason: string | null;
  answer: string | null;
  error?: string;
  actions: { tool: string; args: Fields }[];
  pending: Item[];
  usage: Usage;
}
interface Run extends Outcome {
  request: Summary;
}
interface Conversation extends Page<Run> {
  taken_over_by: string | null;
}
interface Task {
  id: number;
  parent: number | null;
  name: string;
  text: string | null;
  status: string;
  calls: CallSummary[];
  hypothesis?: { premise: string; accepted: boolean | null };
}
interface JournalEvent {
  seq: number;
  at: string;
  type: string;
  task: number | null;
  phase: string | null;
  data: {
    duration_ms?: number;
    call?: number;
    model?: string;
    finding?: string;
    status?: string;
    error?: string;
    verdict?: Fields;
    reply?: { usage: Usage };
    result?: { failure?: string };
    ruling?: { decision: string; by: string };
  } | null;
}
interface Frame {
  frame: number;
  task: number;
  worker: string;
  iteration: number | null;
  prompt: string;
  reasoning: string;
  text: string;
  calls: { tool: string; args: Fields; verdicts: string[]; ok: boolean | null; result: unknown }[];
  reflection: Fields | null;
  notes: string[];
  plan: Task[];
  usage: Usage;
}
interface Durations {
  p50_ms: number;
  p95_ms: number;
}
interface CallFigures {
  count: number;
  argument_error_rate: number | null;
  denial_rate: number | null;
  failure_rate: number | null;
  retry_rate: number | null;
  interventions: number;
  duration: Durations;
}
interface Figures {
  count: number;
  statuses: Record<string, number>;
  success_rate: number | null;
  duration: Durations;
  calls: CallFigures;
  slowest_tool: string | null;
  interventions: number;
  usage: Usage;
  tokens_per_task: number | null;
  cost_per_task: number | null;
}
interface Stats {
  total: Figures;
  periods: Record<string, Figures>;
  utc_offset_minutes: number;
  workers: Record<string, Figures>;
  tools: Record<string, CallFigures>;
}
interface ToolInfo {
  name: string;
  permission: string;
  backend: string;
  guards: string[];
}
interface Topology {
  split: string;
  context: string[];
  stages: { name: string; worker: string | null; after: string[]; when: string | null }[];
  workers: { name: string; description: string; model: string; tools: ToolInfo[] }[];
}
interface Card {
  id: number;
  title: string;
  scene: string;
  rule: string;
  counterexample: string;
  status: string;
  worker: string | null;
  shared: boolean;
  needs_review: boolean;
  conflicts: number[];
  source_run: string | null;
  use_count: number;
}
interface Memory {
  id: number;
  worker: string;
  context: Fields;
  run: string;
  text: string;
  tainted: boolean;
  created_at: string;
}
