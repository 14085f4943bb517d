// The console's shared types, and the parts of /openapi.json that it reads.

type Fields = Record<string, unknown>;
type Query = Record<string, string | null | undefined>;
type Child = import("preact").ComponentChildren;
/** A colour, by what it means. Each is also a class in the style sheets. */
type Tone = "good" | "wait" | "bad" | "busy" | "plain";

interface Route {
  page: string;
  id: string;
  query: Record<string, string | undefined>;
  /** All of it, as it stands after the `#`. */
  address: string;
}
/** Data that is kept current. With both `data` and `error`, the data is the last that could be read. */
interface Live<T> {
  data?: T;
  error?: unknown;
  /** Whether the data is still that of an earlier query. */
  isLoading: boolean;
}
/** A conversation, or without one a run outside any. */
interface ThreadName {
  conversation?: string | null;
  run?: string;
}

/** What newer browsers have for numbers that a double cannot hold. */
interface JSON {
  rawJSON?(text: string): unknown;
  isRawJSON?(value: unknown): boolean;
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
interface Summary {
  run: string;
  status: string;
  at: string;
  input: string | null;
  context: Fields;
  conversation: string | null;
  client: string | null;
}
interface Photo {
  id: string;
}
interface ChannelName {
  name: string;
  kind: string;
}
interface Undelivered {
  /** The topology's table that it was for, such as `channels.site` or `notify.shop`. */
  to: string;
  text: string | null;
}
interface CapUse {
  name: string;
  /** Each sum is a number, or raw JSON if it is too long for one. */
  used: unknown;
  adds: unknown;
  most: unknown;
  within_seconds: number;
  over: boolean;
}
interface Switch {
  /** Without one, it holds every write. */
  tool: string | null;
  by: string;
  reason: string | null;
  since: string;
}
interface Item {
  id: string;
  run: string;
  kind: string;
  tool: string | null;
  args: unknown;
  why: string;
  approver: string;
  then: string[];
  agreed_by: string[];
  approvers: string[];
  caps: CapUse[];
  switch: Switch | null;
  context: Fields;
  conversation: string | null;
  opened_at: string;
  expires_at: string | null;
  photos: Photo[];
  undelivered?: Undelivered;
}
interface Source {
  source: string;
  title: string;
  url?: string;
}
interface Evidence {
  run?: string;
  premise: string | null;
  standing: string | null;
  tool: string | null;
  args: Fields | null;
  quote: string | null;
}
interface Exhibit {
  tool: string;
  columns: string[];
  rows: unknown[][];
  svg?: string;
}
interface Outcome {
  run: string;
  status: string;
  reason: string | null;
  answer: string | null;
  error?: string;
  pending: Item[];
  sources?: Source[];
  evidence?: Evidence[];
  exhibits?: Exhibit[];
  usage: Usage;
}
interface Run extends Outcome {
  request: Summary;
}
interface Ruling {
  decision: string;
  by: string;
  reason: string | null;
  edited: boolean;
}
interface Hold {
  item: string;
  why: string;
  ruling: Ruling | null;
}
interface Call {
  run: string;
  task: number;
  call: number;
  worker: string;
  tool: string;
  write: boolean;
  by_stage: boolean;
  fact: string | null;
  args: unknown;
  bound: string[];
  proposed_args: Fields | null;
  status: string;
  result: unknown;
  at: string | null;
  holds: Hold[];
}
interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  required?: string[];
  enum?: unknown[];
  minimum?: unknown;
  maximum?: unknown;
}
interface ItemRecord {
  item: Item;
  open: boolean;
  ruling: Ruling | null;
  status: string;
  reason: string | null;
  customer: string | null;
  call: Call | null;
  parameters: Schema | null;
}
interface RunFacts {
  context: Fields;
  looked_up: Call[];
  writes: Call[];
}
interface Thread {
  conversation: string | null;
  run: string;
  customer: string | null;
  channel: ChannelName | null;
  taken_over_by: string | null;
  items: Item[];
  waiting_since: string | null;
  preview: string;
  said_at: string | null;
}
interface ThreadCounts {
  waiting: number;
  mine: number;
  colleagues: number;
  customers: number;
  to_do: number;
}
interface Threads extends Page<Thread> {
  counts: ThreadCounts;
}
interface Message {
  id: string;
  run: string;
  at: string;
  from: "customer" | "agent" | "staff";
  author: string | null;
  text: string | null;
  ruling: Ruling | null;
  tool: string | null;
  outcome: Outcome | null;
  feedback?: { rating: "up" | "down"; comment: string | null } | null;
  photos: Photo[];
}
interface Messages extends Page<Message> {
  taken_over_by?: string | null;
  channel?: ChannelName | null;
}
interface Task {
  id: number;
  parent: number | null;
  name: string;
  text: string | null;
  status: string;
  hypothesis?: { premise: string; standing: string };
}
interface EventData {
  duration_ms?: number;
  call?: number;
  by?: string | null;
  feedback?: string;
  status?: string;
  reason?: string;
  error?: string;
  verdict?: Fields;
  reply?: { usage?: Usage };
  ruling?: { decision: string; by: string; args?: Fields };
}
interface JournalEvent {
  seq: number;
  at: string;
  type: string;
  task: number | null;
  data: EventData | null;
}
interface Frame {
  frame: number;
  task: number;
  worker: string;
  iteration: number | null;
  prompt: string;
  reasoning: string;
  text: string;
  calls: { tool: string; args: Fields; proposed_args: Fields | null }[];
  reflection: Fields | null;
  notes: string[];
  plan: Task[];
  usage: Usage;
}
interface Durations {
  count: number;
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
  iterations_per_task: number | null;
  tokens_per_task: number | null;
  cost_per_task: number | null;
}
interface Stats {
  total: Figures;
  periods: Record<string, Figures>;
  workers: Record<string, Figures>;
  tools: Record<string, CallFigures>;
}
interface CountedReason {
  cause: string;
  text: string | null;
  count: number;
}
interface ConversationFigures {
  count: number;
  settled_alone_rate: number | null;
  needed_a_person: number;
  thumbs_up: number;
  thumbs_down: number;
  satisfaction: number | null;
  first_reply: Durations;
  awaiting_first_reply: number;
  hand_overs: CountedReason[];
  declines: CountedReason[];
}
interface UnansweredQuestion {
  run: string;
  conversation: string | null;
  at: string;
  input: string;
  answer: string | null;
  causes: string[];
  comment: string | null;
}
interface QuestionGroup {
  question: string;
  count: number;
  questions: UnansweredQuestion[];
}
interface RuleInfo {
  key: string;
  name: string | null;
  rule: string | null;
  message: string | null;
  seconds: number | null;
  most?: unknown;
  per?: string;
  denies?: boolean;
}
interface ToolInfo {
  name: string;
  description: string;
  permission: string;
  backend: string;
  approver: string;
  rules: RuleInfo[];
}
interface WorkerInfo {
  name: string;
  description: string;
  model: string;
  tools: ToolInfo[];
  rules: RuleInfo[];
}
interface StageInfo {
  name: string;
  worker: string | null;
  call: string | null;
  ask: string | null;
  hand_over: string | null;
  for_each: string | null;
  after: string[];
  when: string | null;
}
interface TopologyInfo {
  split: string;
  context: string[];
  stages: StageInfo[];
  workers: WorkerInfo[];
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
  applied_count: number;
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
