//! The checks that span keys: every name must lead somewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::check_tool::check_tool;
use super::report::Problems;
use super::{Coordinator, DEFAULT_MODEL, EmbeddingProvider, File, Model, Provider, Split, Stage, Worker};
use crate::rule::{EVERYWHERE, Reads, Rule, SOMEWHERE};
use crate::state::{BUILTIN_PREFIX, COORDINATOR};
use crate::text::suggest;

pub(super) fn read_instructions(file: &mut File, folder: &Path, problems: &mut Problems<'_>) {
    let mut read = |at: &[&str], instructions: &mut String, path: &Option<PathBuf>| {
        let Some(path) = path else { return };
        let key = &["instructions_file"];
        match super::read_text(&folder.join(path)) {
            _ if !instructions.is_empty() => {
                problems.add(at, key, "there are `instructions` as well", "keep one of the two")
            }
            Ok(text) => *instructions = text.trim_start_matches('\u{feff}').into(),
            Err(error) => problems.add(
                at,
                key,
                format!("cannot read {}: {error}", path.display()),
                "name a UTF-8 file, relative to this one",
            ),
        }
    };
    if let Some(coordinator) = &mut file.coordinator {
        read(&["coordinator"], &mut coordinator.instructions, &coordinator.instructions_file);
        coordinator.instructions = coordinator.instructions.trim().replace("\r\n", "\n");
    }
    for (name, worker) in &mut file.workers {
        read(&["workers", name], &mut worker.instructions, &worker.instructions_file);
        worker.instructions = worker.instructions.trim().replace("\r\n", "\n");
    }
}

pub(super) struct Checker<'a, 'p> {
    pub file: &'a File,
    pub folder: &'a Path,
    pub problems: &'a mut Problems<'p>,
    context_keys: BTreeSet<String>,
}

/// Returns the keys of `context` that rules and templates read.
pub(super) fn check(file: &File, folder: &Path, problems: &mut Problems<'_>) -> BTreeSet<String> {
    let mut checker = Checker { file, folder, problems, context_keys: BTreeSet::new() };
    if file.workers.is_empty() {
        checker.problems.add(
            &["workers"],
            &[],
            "there is no worker",
            "add a `[workers.NAME]` table with `instructions`",
        );
    }
    (0..file.define.len()).for_each(|index| checker.definition(index));
    file.models.iter().for_each(|(name, model)| checker.model(name, model));
    file.workers.iter().for_each(|(name, worker)| checker.worker(name, worker));
    file.tools.iter().for_each(|(name, tool)| check_tool(&mut checker, name, tool));
    match (&file.coordinator, file.split()) {
        (Some(coordinator), _) => checker.coordinator(coordinator),
        (None, Split::Planned) if !file.workers.is_empty() => checker.model_exists(&["workers"], &[], DEFAULT_MODEL),
        (None, _) => {}
    }
    if let Some(own) = &file.embeddings {
        let hosted = own.provider == EmbeddingProvider::Openai;
        checker.endpoint(&["embeddings"], hosted, &own.model, own.base_url.expose(), own.api_key.expose());
    }
    for (index, seed) in file.cards.iter().enumerate() {
        if let Err(fault) = crate::card::check(&seed.card(), file.card_holders()) {
            checker.problems.add(&["cards", &index.to_string()], &[], fault, "");
        }
    }
    let notices = &file.notices;
    let named = [
        ("waiting", &notices.waiting),
        ("escalated", &notices.escalated),
        ("failed", &notices.failed),
        ("incomplete", &notices.incomplete),
        ("cancelled", &notices.cancelled),
    ];
    for (key, notice) in named {
        checker.reads(&["notices"], &[key], notice.as_ref().map(|notice| notice.reads()), &[]);
    }
    checker.context_keys
}

impl Checker<'_, '_> {
    /// Workers and tools are offered to models as functions, whose names providers restrict.
    pub(super) fn name(&mut self, at: &[&str], name: &str) {
        if !(1..=64).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            let fix = "use up to 64 ASCII letters, digits, `_` and `-`; the `description` may be in any language";
            self.problems.add(at, &[], format!("`{name}` is not a name that models accept"), fix);
        } else if name.starts_with(BUILTIN_PREFIX) || at == ["workers", COORDINATOR] {
            self.problems.add(at, &[], format!("the name `{name}` is reserved for the runtime"), "choose another");
        }
    }

    pub(super) fn reads(&mut self, at: &[&str], keys: &[&str], reads: Option<&Reads>, also: &[&str]) {
        let Some(reads) = reads else { return };
        self.context_keys
            .extend(reads.fields.iter().filter(|(variable, _)| variable == "context").map(|(_, key)| key.clone()));
        let known = || EVERYWHERE.iter().chain(also).copied().chain(self.file.define.keys().map(String::as_str));
        for name in reads.variables.iter().filter(|name| !known().any(|known| known == *name)) {
            self.problems.add(at, keys, format!("there is no variable `{name}` here"), suggest(name, known()));
        }
        let stages = self.file.coordinator.iter().flat_map(|coordinator| &coordinator.pipeline).map(Stage::name);
        let results: Vec<&str> = self.file.workers.keys().map(String::as_str).chain(stages).collect();
        for (_, name) in
            reads.fields.iter().filter(|(variable, name)| variable == "results" && !results.contains(&name.as_str()))
        {
            self.problems.add(
                at,
                keys,
                format!("no worker or stage is named `{name}`"),
                suggest(name, results.iter().copied()),
            );
        }
    }

    fn definition(&mut self, index: usize) {
        let Some((name, rule)) = self.file.define.get_index(index) else { return };
        let at = &["define", name];
        self.reads(at, &[], Some(rule.reads()), &[]);
        let usable = Rule::try_from(name.clone()).is_ok_and(|rule| rule.reads().variables.contains(name));
        if !usable || EVERYWHERE.iter().chain(SOMEWHERE).any(|taken| taken == name) {
            self.problems.add(
                at,
                &[],
                format!("`{name}` is taken, or is not a name that a rule can use"),
                "choose another, of letters, digits and `_`",
            );
        }
        if let Some(later) =
            rule.reads().variables.iter().find(|used| self.file.define.get_index_of(*used) >= Some(index))
        {
            self.problems.add(
                at,
                &[],
                format!("`{later}` is not defined yet"),
                "a definition may use only those above it",
            );
        }
    }

    fn model_exists(&mut self, at: &[&str], keys: &[&str], name: &str) {
        if !self.file.models.contains_key(name) {
            let fix = match name {
                DEFAULT_MODEL => {
                    "add `[models.default]` with `provider = \"local\"` or `\"openai\"`, or name another with `model`"
                        .into()
                }
                _ => suggest(name, self.file.models.keys().map(String::as_str)),
            };
            self.problems.add(at, keys, format!("there is no model `{name}`"), fix);
        }
    }

    fn model(&mut self, name: &str, model: &Model) {
        let at = &["models", name];
        for (index, fallback) in model.fallback.iter().enumerate() {
            self.model_exists(at, &["fallback", &index.to_string()], fallback);
        }
        self.endpoint(
            at,
            model.provider == Provider::Openai,
            &model.model,
            model.base_url.expose(),
            model.api_key.expose(),
        );
        let mut require = |holds: bool, key: &str, message: &str, fix: &str| {
            if !holds {
                self.problems.add(at, &[key], message, fix);
            }
        };
        require(
            model.temperature.is_none_or(|t| (0.0..=2.0).contains(&t)),
            "temperature",
            "the temperature is out of range",
            "use 0 to 2",
        );
        require(
            model.price.is_none_or(|price| price.input >= 0.0 && price.output >= 0.0),
            "price",
            "a price is below zero",
            "give the cost of a million tokens",
        );
    }

    fn endpoint(&mut self, at: &[&str], hosted: bool, model: &str, base_url: &str, api_key: &str) {
        let mut require = |holds: bool, key: &str, message: &str, fix: &str| {
            if !holds {
                self.problems.add(at, &[key], message, fix);
            }
        };
        match hosted {
            true => {
                require(
                    !model.is_empty(),
                    "model",
                    "the model has no name",
                    "set `model` to the provider's name for it",
                );
                require(
                    base_url.is_empty() || is_http_url(base_url),
                    "base_url",
                    "`base_url` is not a URL",
                    "write it like \"https://api.example.com/v1\"",
                );
                let fix =
                    "set `api_key`, or the variable that it names; for another server than OpenAI's, set `base_url`";
                require(!base_url.is_empty() || !api_key.is_empty(), "api_key", "OpenAI needs an API key", fix);
                require(
                    api_key.trim().bytes().all(|byte| byte.is_ascii_graphic()),
                    "api_key",
                    "the key has a character that no key has",
                    "copy it again",
                );
            }
            false => {
                require(
                    base_url.is_empty(),
                    "base_url",
                    "this provider runs in the process and has no `base_url`",
                    "for a server, set the provider to \"openai\"",
                );
            }
        }
    }

    fn worker(&mut self, name: &str, worker: &Worker) {
        let at = &["workers", name];
        self.name(at, name);
        self.model_exists(at, &["model"], &worker.model);
        self.context_keys.extend(worker.memory.iter().map(|memory| memory.scope.clone()));
        for (index, tool) in worker.tools.iter().enumerate() {
            let keys = &["tools", &index.to_string()];
            match (self.file.tools.get(tool), worker.max_permission) {
                (None, _) => {
                    let similar = suggest(tool, self.file.tools.keys().map(String::as_str));
                    let fix = format!(
                        "{similar}\nto add it, also if the program supplies it, write `[tools.{tool}]` with its `permission`"
                    );
                    self.problems.add(at, keys, format!("there is no tool `{tool}`"), fix);
                }
                (Some(declared), Some(ceiling)) if declared.permission > ceiling => {
                    let message = format!(
                        "`{tool}` has the permission `{}`, but `{name}` may hold at most `{ceiling}`",
                        declared.permission
                    );
                    self.problems.add(at, keys, message, "take the tool off this list, or raise `max_permission`");
                }
                _ => {}
            }
        }
        self.reads(at, &["done_when"], worker.done_when.as_ref().map(|rule| rule.reads()), &["output"]);
        self.reads(at, &["reply"], worker.reply.as_ref().map(|reply| reply.reads()), &["output"]);
        if worker.reply.is_some() && worker.done_when.is_none() && worker.output.is_none() {
            self.problems.add(at, &["reply"], "nothing says when to give this `reply`", "add `done_when` or `output`");
        }
        for (index, example) in worker.examples.iter().enumerate() {
            let fault = match (&example.output, &example.call) {
                (Some(output), None) => worker.output.as_ref().and_then(|schema| schema.check(output).err()),
                (None, Some(tool)) if !worker.tools.contains(tool) => {
                    Some(format!("`{tool}` is not one of this worker's tools"))
                }
                (None, Some(tool)) => self.file.tools.get(tool).and_then(|tool| {
                    let bound: Vec<_> = tool.bind.keys().map(String::as_str).collect();
                    tool.parameters.as_ref()?.for_arguments(&bound).ok()?.check(&example.args.clone().into()).err()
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

    fn coordinator(&mut self, coordinator: &Coordinator) {
        let at = &["coordinator"];
        self.reads(at, &["reply"], coordinator.reply.as_ref().map(|reply| reply.reads()), &["answers"]);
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
        let others = || pipeline.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, other)| other.name());
        for (position, name) in stage.after.iter().enumerate().filter(|(_, name)| !others().any(|other| other == *name))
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
            let Some(reads) = reads.map(|reads| reads.through(&self.file.define)) else { continue };
            if reads.variables.contains("item") && (stage.for_each.is_none() || key == "for_each") {
                self.problems.add(
                    at,
                    &[key],
                    "there is no `item` here",
                    "`item` is an element of this stage's `for_each`",
                );
            }
            for (_, name) in reads
                .fields
                .iter()
                .filter(|(variable, name)| variable == "results" && others().any(|other| other == name))
            {
                if !before.iter().any(|earlier| pipeline[*earlier].name() == name) {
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

pub(super) fn is_http_url(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// The stages that the one at `index` names in `after`.
pub fn predecessors(pipeline: &[Stage], index: usize) -> impl Iterator<Item = usize> + '_ {
    (0..pipeline.len()).filter(move |other| {
        *other != index && pipeline[index].after.iter().any(|name| name == pipeline[*other].name())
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
