//! What a rule or template names, so that a misspelt name is an error at load.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use indexmap::IndexMap;

use crate::topology::expression::rule::Rule;
use crate::topology::expression::syntax::path;

const TYPES: [&str; 10] = [
    "int",
    "uint",
    "double",
    "bool",
    "string",
    "bytes",
    "list",
    "map",
    "null_type",
    "type",
];
const NAMESPACES: [&str; 4] = ["math", "lists", "strings", "optional"];

#[derive(Debug, Clone, Default)]
pub struct Reads {
    pub variables: BTreeSet<String>,
    /// Each `variable.field`.
    pub fields: BTreeSet<(String, String)>,
    /// Each `results.name.field`.
    pub results: BTreeSet<(String, String)>,
    /// The names that the `tool` of one of `calls` is compared with.
    pub tools: BTreeSet<String>,
    /// What keys of `context` are used as.
    pub context: BTreeSet<(String, Kind)>,
    /// The key, if the whole rule is `context.key`.
    pub only_context: Option<String>,
    /// A method's name has a dot before it.
    pub(crate) functions: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Flag,
    Number,
    Text,
}

/// The variables that macros such as `exists` bind, each with whether it is one of `calls`.
type Scope<'a> = [(&'a str, bool)];

fn context_key(expr: &Expr) -> Option<String> {
    let Expr::Select(select) = expr else {
        return None;
    };
    let is_read =
        !select.test && matches!(&select.operand.expr, Expr::Ident(name) if name == "context");
    is_read.then(|| select.field.clone())
}

impl Reads {
    /// With the rule's depth.
    pub(crate) fn of_rule(expr: &Expr) -> (Self, usize) {
        let mut reads = Self {
            only_context: context_key(expr),
            ..Self::default()
        };
        let depth = reads.collect(expr, &[]);
        (reads, depth)
    }

    pub(crate) fn add_path(&mut self, path: &[&str]) {
        self.variables
            .extend(path.first().map(|name| (*name).into()));
        if let [variable, field, ..] = *path {
            self.fields.insert((variable.into(), field.into()));
        }
        if let ["results", name, field, ..] = *path {
            self.results.insert((name.into(), field.into()));
        }
    }

    /// With the variables and fields that are read by way of the `[define]` table, where each name may use those above it.
    #[must_use]
    pub fn through(&self, definitions: &IndexMap<String, Rule>) -> Self {
        let mut all = self.clone();
        for (name, rule) in definitions.iter().rev() {
            if all.variables.contains(name) {
                all.variables.extend(rule.reads().variables.iter().cloned());
                all.fields.extend(rule.reads().fields.iter().cloned());
            }
        }
        all
    }

    /// Returns the expression's depth. cel's own `references` also lists the variables that macros bind.
    fn collect<'a>(&mut self, expr: &'a Expr, bound: &Scope<'a>) -> usize {
        if let Some(path) = path(expr) {
            let is_taken = TYPES
                .iter()
                .chain(&NAMESPACES)
                .chain(bound.iter().map(|(name, _)| name))
                .any(|name| *name == path[0]);
            if !is_taken && !path[0].starts_with('@') {
                self.add_path(&path);
            }
            return path.len();
        }
        let (mut scope, mut deepest) = (bound.to_vec(), 0);
        let parts = match expr {
            Expr::Select(select) => vec![&*select.operand],
            Expr::Call(call) => {
                self.add_call(call, bound);
                call.target
                    .as_deref()
                    .into_iter()
                    .chain(&call.args)
                    .collect()
            }
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => {
                Vec::from_iter(map.entries.iter().flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(_) => Vec::new(),
                }))
            }
            Expr::Comprehension(each) => {
                deepest = self.collect(&each.iter_range.expr, bound);
                scope.push((
                    &each.iter_var,
                    path(&each.iter_range.expr) == Some(vec!["calls"]),
                ));
                scope.extend(
                    each.iter_var2
                        .iter()
                        .chain([&each.accu_var])
                        .map(|name| (name.as_str(), false)),
                );
                vec![
                    &each.accu_init,
                    &each.loop_cond,
                    &each.loop_step,
                    &each.result,
                ]
            }
            _ => Vec::new(),
        };
        1 + parts
            .into_iter()
            .map(|part| self.collect(&part.expr, &scope))
            .fold(deepest, usize::max)
    }

    fn add_call(&mut self, call: &CallExpr, bound: &Scope<'_>) {
        use operators::*;
        let args = Vec::from_iter(call.args.iter().map(|arg| &arg.expr));
        match (call.func_name.as_str(), &args[..]) {
            (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, [a, b]) => {
                self.add_comparison(a, b, bound);
                self.add_comparison(b, a, bound);
            }
            (IN, [a, Expr::List(list)]) => list
                .elements
                .iter()
                .for_each(|b| self.add_comparison(a, &b.expr, bound)),
            (name @ (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT | CONDITIONAL), _) => {
                let conditions = args.iter().take(if name == CONDITIONAL { 1 } else { 2 });
                self.context.extend(
                    conditions
                        .filter_map(|arg| context_key(arg))
                        .map(|key| (key, Kind::Flag)),
                );
            }
            (name, _) if name.chars().all(char::is_alphanumeric) => {
                self.functions
                    .insert(match call.target.as_ref().map(|target| &target.expr) {
                        Some(Expr::Ident(space)) if NAMESPACES.contains(&space.as_str()) => {
                            format!("{space}.{name}")
                        }
                        Some(_) => format!(".{name}"),
                        None => name.into(),
                    });
            }
            _ => {}
        }
    }

    fn add_comparison(&mut self, subject: &Expr, other: &Expr, bound: &Scope<'_>) {
        let kind = match other {
            Expr::Literal(LiteralValue::Boolean(_)) => Kind::Flag,
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => Kind::Number,
            Expr::Literal(LiteralValue::String(text)) => {
                if matches!(path(subject).as_deref(), Some([call, "tool"]) if bound.contains(&(call, true)))
                {
                    self.tools.insert(text.inner().into());
                }
                Kind::Text
            }
            _ => return,
        };
        self.context
            .extend(context_key(subject).map(|key| (key, kind)));
    }
}
