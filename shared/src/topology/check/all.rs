//! The checks that span keys: every name must lead somewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::file::read_text;
use crate::text::suggest;
use crate::topology::check::backend::server_faults;
use crate::topology::check::tool::check_tool;
use crate::topology::expression::reads::Kind;
use crate::topology::expression::rule::{EVERYWHERE, Reads, Rule, SOMEWHERE};
use crate::topology::fault::Fault;
use crate::topology::load::report::Problems;
use crate::topology::names::stands_for;
use crate::topology::{BUILTIN_PREFIX, COORDINATOR};
use crate::topology::{Coordinator, DEFAULT_MODEL, File, Skipped, Split, Stage, Worker};

pub(crate) fn read_instructions(file: &mut File, folder: &Path, problems: &mut Problems<'_>) {
    let mut read = |at: &[&str], instructions: &mut String, path: &Option<PathBuf>| {
        let Some(path) = path else { return };
        let key = &["instructions_file"];
        match read_text(&folder.join(path), crate::topology::MAX_FILE_MIB) {
            _ if !instructions.is_empty() => problems.add(
                at,
                key,
                "there are `instructions` as well",
                "keep one of the two",
            ),
            Ok(text) if text.trim().is_empty() => problems.add(
                at,
                key,
                format!("{} is empty", path.display()),
                "write the instructions into it",
            ),
            Ok(text) => *instructions = text,
            Err(error) => problems.add(
                at,
                key,
                format!("cannot read {}: {error}", path.display()),
                "name a UTF-8 file, relative to this one",
            ),
        }
    };
    if let Some(coordinator) = &mut file.coordinator {
        read(
            &["coordinator"],
            &mut coordinator.instructions,
            &coordinator.instructions_file,
        );
        coordinator.instructions = coordinator.instructions.trim().replace("\r\n", "\n");
    }
    for (name, worker) in &mut file.workers {
        read(
            &["workers", name],
            &mut worker.instructions,
            &worker.instructions_file,
        );
        worker.instructions = worker.instructions.trim().replace("\r\n", "\n");
    }
}

pub(crate) struct Checker<'a, 'p> {
    pub file: &'a File,
    pub folder: &'a Path,
    pub problems: &'a mut Problems<'p>,
    skipped: &'a Skipped,
    context_keys: ContextKeys,
}

type ContextKeys = BTreeMap<String, BTreeSet<Kind>>;

pub(crate) fn check(
    file: &File,
    folder: &Path,
    skipped: &Skipped,
    problems: &mut Problems<'_>,
) -> ContextKeys {
    let mut checker = Checker {
        file,
        folder,
        problems,
        skipped,
        context_keys: BTreeMap::new(),
    };
    if file.workers.is_empty() {
        checker.problems.add(
            &["workers"],
            &[],
            "there is no worker",
            "add a `[workers.NAME]` table with `instructions`",
        );
    }
    if file.limits.deadline.0.is_zero() {
        checker.problems.add(
            &["limits"],
            &["deadline"],
            "no run can end in no time",
            "give it a length, or leave it out",
        );
    }
    (0..file.define.len()).for_each(|index| checker.definition(index));
    file.models
        .iter()
        .for_each(|(name, model)| checker.model(name, model));
    file.workers
        .iter()
        .for_each(|(name, worker)| checker.worker(name, worker));
    file.tools
        .iter()
        .for_each(|(name, tool)| check_tool(&mut checker, name, tool));
    match (&file.coordinator, file.split()) {
        (Some(coordinator), _) => checker.coordinator(coordinator),
        (None, Split::Planned) if !file.workers.is_empty() => {
            checker.model_exists(&["workers"], &[], DEFAULT_MODEL)
        }
        (None, _) => {}
    }
    file.embeddings
        .iter()
        .for_each(|own| checker.embeddings(own));
    for (name, server) in &file.mcp {
        checker.name(&["mcp", name], name);
        checker.add_all(&["mcp", name], server_faults(server));
    }
    file.openapi
        .keys()
        .for_each(|name| checker.name(&["openapi", name], name));
    for (index, seed) in file.cards.iter().enumerate() {
        if let Err(fault) = crate::card::check(&seed.card(), file.card_holders()) {
            checker
                .problems
                .add(&["cards", &index.to_string()], &[], fault, "");
        }
    }
    checker.service();
    let notices = &file.notices;
    let named = [
        ("waiting", &notices.waiting),
        ("escalated", &notices.escalated),
        ("failed", &notices.failed),
        ("incomplete", &notices.incomplete),
        ("cancelled", &notices.cancelled),
    ];
    for (key, notice) in named {
        checker.reads(
            &["notices"],
            &[key],
            notice.as_ref().map(|notice| notice.reads()),
            &[],
        );
    }
    checker.context_keys
}

impl Checker<'_, '_> {
    pub(crate) fn add_all(&mut self, at: &[&str], faults: Vec<Fault>) {
        for Fault { keys, message, fix } in faults {
            self.problems.add(
                at,
                &Vec::from_iter(keys.iter().map(String::as_str)),
                message,
                fix,
            );
        }
    }

    /// Workers and tools are offered to models as functions, whose names providers restrict.
    pub(crate) fn name(&mut self, at: &[&str], name: &str) {
        if !(1..=64).contains(&name.len())
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            let fix = "use up to 64 ASCII letters, digits, `_` and `-`; the `description` may be in any language";
            self.problems.add(
                at,
                &[],
                format!("`{name}` is not a name that models accept"),
                fix,
            );
        } else if name.starts_with(BUILTIN_PREFIX) || at == ["workers", COORDINATOR] {
            self.problems.add(
                at,
                &[],
                format!("the name `{name}` is reserved for the runtime"),
                "choose another",
            );
        }
    }

    pub(crate) fn reads(
        &mut self,
        at: &[&str],
        keys: &[&str],
        reads: Option<&Reads>,
        also: &[&str],
    ) {
        let Some(reads) = reads else { return };
        for (_, key) in reads
            .fields
            .iter()
            .filter(|(variable, _)| variable == "context")
        {
            let is_condition = reads.only_context.is_some()
                && keys.first().is_some_and(|key| key.ends_with("when"));
            let kinds = reads
                .context
                .iter()
                .filter(|(used, _)| used == key)
                .map(|(_, kind)| *kind);
            self.context_keys
                .entry(key.clone())
                .or_default()
                .extend(kinds.chain(is_condition.then_some(Kind::Flag)));
        }
        for name in reads.tools.iter().filter(|name| {
            !self.file.tools.contains_key(*name) && self.file.server_of(name).is_none()
        }) {
            self.problems.add(
                at,
                keys,
                format!("there is no tool `{name}`"),
                suggest(name, self.file.tools.keys().map(String::as_str)),
            );
        }
        for (name, field) in &reads.results {
            let mut stages = self
                .file
                .coordinator
                .iter()
                .flat_map(|coordinator| &coordinator.pipeline);
            let worker = stages
                .find(|stage| stage.name() == name)
                .map_or(Some(name), |stage| stage.worker.as_ref());
            worker
                .and_then(|worker| self.file.workers.get(worker))
                .into_iter()
                .for_each(|worker| self.output_has(at, keys, worker, field));
        }
        let known = || {
            EVERYWHERE
                .iter()
                .chain(also)
                .copied()
                .chain(self.file.define.keys().map(String::as_str))
        };
        for name in reads
            .variables
            .iter()
            .filter(|name| !known().any(|known| known == *name))
        {
            self.problems.add(
                at,
                keys,
                format!("there is no variable `{name}` here"),
                suggest(name, known()),
            );
        }
        let stages = self
            .file
            .coordinator
            .iter()
            .flat_map(|coordinator| &coordinator.pipeline)
            .map(Stage::name);
        let results: Vec<&str> = self
            .file
            .workers
            .keys()
            .map(String::as_str)
            .chain(stages)
            .collect();
        for (_, name) in reads
            .fields
            .iter()
            .filter(|(variable, name)| variable == "results" && !results.contains(&name.as_str()))
        {
            self.problems.add(
                at,
                keys,
                format!("no worker or stage is named `{name}`"),
                suggest(name, results.iter().copied()),
            );
        }
    }

    fn output_has(&mut self, at: &[&str], keys: &[&str], worker: &Worker, field: &str) {
        let Some(output) = &worker.output else {
            return self.problems.add(
                at,
                keys,
                format!("a text has no field `{field}`"),
                "give the worker an `output` schema",
            );
        };
        let is_open = output
            .source()
            .get("additionalProperties")
            .is_some_and(|more| *more != false);
        if !is_open
            && output.properties().next().is_some()
            && output.properties().all(|known| known != field)
        {
            self.problems.add(
                at,
                keys,
                format!("the `output` has no field `{field}`"),
                suggest(field, output.properties()),
            );
        }
    }

    fn definition(&mut self, index: usize) {
        let Some((name, rule)) = self.file.define.get_index(index) else {
            return;
        };
        let at = &["define", name];
        self.reads(at, &[], Some(rule.reads()), &[]);
        let usable =
            Rule::try_from(name.clone()).is_ok_and(|rule| rule.reads().variables.contains(name));
        if !usable
            || EVERYWHERE
                .iter()
                .chain(SOMEWHERE)
                .any(|taken| taken == name)
        {
            self.problems.add(
                at,
                &[],
                format!("`{name}` is taken, or is not a name that a rule can use"),
                "choose another, of letters, digits and `_`",
            );
        }
        if let Some(later) = rule
            .reads()
            .variables
            .iter()
            .find(|used| self.file.define.get_index_of(*used) >= Some(index))
        {
            self.problems.add(
                at,
                &[],
                format!("`{later}` is not defined yet"),
                "a definition may use only those above it",
            );
        }
    }

    fn worker(&mut self, name: &str, worker: &Worker) {
        let at = &["workers", name];
        self.name(at, name);
        self.model_exists(at, &["model"], &worker.model);
        if let Some(memory) = &worker.memory {
            self.context_keys.entry(memory.scope.clone()).or_default();
            if let Some(key) = memory.scope.strip_prefix("context.") {
                self.problems.add(
                    at,
                    &["memory", "scope"],
                    "`scope` is a key, not a rule",
                    format!("write \"{key}\""),
                );
            }
        }
        for (index, pattern) in worker.tools.iter().enumerate() {
            if let Some((message, fix)) = self.holding(name, worker, pattern) {
                self.problems
                    .add(at, &["tools", &index.to_string()], message, fix);
            }
        }
        for (key, reads) in [
            ("done_when", worker.done_when.as_ref().map(Rule::reads)),
            ("reply", worker.reply.as_ref().map(|reply| reply.reads())),
        ] {
            self.reads(at, &[key], reads, &["output"]);
            for (_, field) in reads
                .iter()
                .flat_map(|reads| &reads.fields)
                .filter(|(variable, _)| variable == "output")
            {
                self.output_has(at, &[key], worker, field);
            }
        }
        if worker.reply.is_some() && worker.done_when.is_none() && worker.output.is_none() {
            self.problems.add(
                at,
                &["reply"],
                "nothing says when to give this `reply`",
                "add `done_when` or `output`",
            );
        }
        for (index, example) in worker.examples.iter().enumerate() {
            let fault = match (&example.output, &example.call) {
                (Some(output), None) => worker
                    .output
                    .as_ref()
                    .and_then(|schema| schema.check(output).err()),
                (None, Some(tool))
                    if !worker.tools.iter().any(|pattern| stands_for(pattern, tool)) =>
                {
                    Some(format!("`{tool}` is not one of this worker's tools"))
                }
                (None, Some(tool)) => self.file.tools.get(tool).and_then(|tool| {
                    let bound: Vec<_> = tool.bind.keys().map(String::as_str).collect();
                    tool.parameters
                        .as_ref()?
                        .for_arguments(&bound)
                        .ok()?
                        .check(&example.args.clone().into())
                        .err()
                }),
                _ => Some("it needs either `output` or `call`".into()),
            };
            if let Some(fault) = fault {
                self.problems.add(
                    at,
                    &["examples", &index.to_string()],
                    format!("this example is wrong: {fault}"),
                    "correct or remove it",
                );
            }
        }
    }

    /// What is wrong with one entry of a worker's `tools`, and the fix.
    fn holding(&self, name: &str, worker: &Worker, pattern: &String) -> Option<(String, String)> {
        let declared = self
            .file
            .held(std::slice::from_ref(pattern))
            .into_iter()
            .map(|(tool, own)| (tool, own.permission));
        let unlisted = self
            .file
            .servers_behind(pattern)
            .filter(|_| pattern.ends_with('*'));
        let held = Vec::from_iter(
            declared.chain(unlisted.map(|(_, server)| (pattern.as_str(), server.permission))),
        );
        if let Some(reason) = self.skipped.get(pattern).filter(|_| held.is_empty()) {
            return Some((
                format!("`{pattern}` cannot be imported: {reason}"),
                "write it as an `http` tool".into(),
            ));
        } else if held.is_empty() {
            let similar = suggest(pattern, self.file.tools.keys().map(String::as_str));
            let fix = format!(
                "{similar}\nto add it, also if the program supplies it, write `[tools.{pattern}]` with its `permission`"
            );
            return Some((format!("there is no tool `{pattern}`"), fix));
        }
        let ceiling = worker.max_permission?;
        let (tool, permission) = held
            .into_iter()
            .find(|(_, permission)| *permission > ceiling)?;
        let message = format!(
            "`{tool}` has the permission `{permission}`, but `{name}` may hold at most `{ceiling}`"
        );
        Some((
            message,
            "take the tool off this list, or raise `max_permission`".into(),
        ))
    }

    fn coordinator(&mut self, coordinator: &Coordinator) {
        let at = &["coordinator"];
        self.reads(
            at,
            &["reply"],
            coordinator.reply.as_ref().map(|reply| reply.reads()),
            &["answers"],
        );
        match (&coordinator.reply, coordinator.pipeline.is_empty()) {
            (Some(_), true) => self.problems.add(
                at,
                &["reply"],
                "a planning coordinator writes its own answer",
                "remove `reply`, or declare a `pipeline`",
            ),
            (Some(_), false) => {}
            (None, _) => self.model_exists(at, &["model"], &coordinator.model),
        }
        for index in 0..coordinator.pipeline.len() {
            self.stage(&coordinator.pipeline, index);
        }
        if let Some(index) = never_ready(&coordinator.pipeline) {
            let keys = &["pipeline", &index.to_string(), "after"];
            self.problems.add(
                at,
                keys,
                "this stage can never start: the `after` lists form a circle",
                "remove one of the names",
            );
        }
    }

    fn stage(&mut self, pipeline: &[Stage], index: usize) {
        let (stage, number) = (&pipeline[index], index.to_string());
        let at = &["coordinator", "pipeline", &number];
        match (&stage.worker, &stage.ask) {
            (Some(worker), None) if !self.file.workers.contains_key(worker) => {
                self.problems.add(
                    at,
                    &["worker"],
                    format!("there is no worker `{worker}`"),
                    suggest(worker, self.file.workers.keys().map(String::as_str)),
                );
            }
            (Some(_), None) => {}
            (None, Some(_)) if stage.task.is_none() => {}
            _ => self.problems.add(
                at,
                &[],
                "a stage either gives a worker a task or asks a question",
                "give it `worker`, or `ask` without `task`",
            ),
        }
        let others = || {
            pipeline
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != index)
                .map(|(_, other)| other.name())
        };
        for (position, name) in stage
            .after
            .iter()
            .enumerate()
            .filter(|(_, name)| !others().any(|other| other == *name))
        {
            self.problems.add(
                at,
                &["after", &position.to_string()],
                format!("no other stage is named `{name}`"),
                suggest(name, others()),
            );
        }
        let rules = [("when", &stage.when), ("for_each", &stage.for_each)]
            .map(|(key, rule)| (key, rule.as_ref().map(|rule| rule.reads())));
        let templates = [("task", &stage.task), ("ask", &stage.ask)]
            .map(|(key, text)| (key, text.as_ref().map(|text| text.reads())));
        let before = ancestors(pipeline, index);
        for (key, reads) in rules.into_iter().chain(templates) {
            self.reads(at, &[key], reads, &[]);
            let Some(reads) = reads.map(|reads| reads.through(&self.file.define)) else {
                continue;
            };
            if reads.variables.contains("item") && (stage.for_each.is_none() || key == "for_each") {
                self.problems.add(
                    at,
                    &[key],
                    "there is no `item` here",
                    "`item` is an element of this stage's `for_each`",
                );
            }
            for (_, name) in reads.fields.iter().filter(|(variable, name)| {
                variable == "results" && others().any(|other| other == name)
            }) {
                if !before
                    .iter()
                    .any(|earlier| pipeline[*earlier].name() == name)
                {
                    self.problems.add(
                        at,
                        &[key],
                        format!("`{name}` may not have run yet"),
                        format!("add \"{name}\" to this stage's `after`"),
                    );
                }
            }
        }
    }
}

/// The stages that the one at `index` names in `after`.
pub fn predecessors(pipeline: &[Stage], index: usize) -> impl Iterator<Item = usize> + '_ {
    (0..pipeline.len()).filter(move |other| {
        *other != index
            && pipeline[index]
                .after
                .iter()
                .any(|name| name == pipeline[*other].name())
    })
}

fn ancestors(pipeline: &[Stage], index: usize) -> indexmap::IndexSet<usize> {
    let mut found: indexmap::IndexSet<usize> = predecessors(pipeline, index).collect();
    let mut next = 0;
    while let Some(&stage) = found.get_index(next) {
        found.extend(predecessors(pipeline, stage));
        next += 1;
    }
    found
}

fn never_ready(pipeline: &[Stage]) -> Option<usize> {
    (0..pipeline.len()).find(|index| ancestors(pipeline, *index).contains(index))
}
