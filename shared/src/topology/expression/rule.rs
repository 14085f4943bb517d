//! Rules: CEL expressions over what a run knows.
//!
//! A [`Rule`] is compiled when the topology is loaded, and evaluated against [`Variables`]. One
//! that cannot be evaluated gives an error, never `false`, so that the caller can choose the safe
//! reading. A name under `[define]` acts as if its expression stood in its place, and may also stand
//! for a [closure](super::closure).

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use cel::common::ast::Expr;
use cel::common::types::CelTimestamp;
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr, ParseErrors, extensions};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::language::Language;
use crate::text;
use crate::time::{self, Millis};
use crate::topology::expression::analysis::analyse;
use crate::topology::expression::closure::{Closure, Function, Scope};
use crate::topology::expression::known::{self, Failure, Known};
use crate::topology::expression::reads::Reads;
use crate::topology::expression::{compile, cut, ids, rule_arithmetic, rule_text};
use crate::topology::keys::locale::Locale;
use crate::topology::secret::Redactor;

/// Where a rule or template gets its variables. Only those that it names are asked for.
pub trait Variables {
    /// The value of a variable, or `None` if it does not exist here.
    ///
    /// An error comes from a name under `[define]` that cannot be evaluated.
    fn get(&self, name: &str) -> Result<Option<Value>, String>;

    /// The names under `[define]`, if they can be used here.
    fn definitions(&self) -> Option<&IndexMap<String, Rule>> {
        None
    }

    /// Where rules leave what they have worked out for the next, if several are evaluated here.
    fn known(&self) -> Option<&RefCell<Known>> {
        None
    }

    /// The moment that `now` stands for.
    fn now(&self) -> Millis;

    /// The shop's time zone and usual language.
    fn locale(&self) -> Locale {
        Locale::default()
    }

    /// The language of whoever reads a template's text.
    fn language(&self) -> Language {
        self.locale().language
    }
}

/// The variables that every rule and template may read.
pub const EVERYWHERE: &[&str] = &[
    "context",
    "now",
    "tainted",
    "open_drafts",
    "calls",
    "results",
    "request",
    "messages",
    "words",
    "language",
    "language_name",
    "item",
];

/// The variables that exist in some places only.
pub(crate) const SOMEWHERE: &[&str] = &["args", "facts", "status", "result", "output", "answers"];

/// A rule's depth is bounded because evaluation recurses, on whatever stack the caller has.
const MAX_DEPTH: usize = 48;

/// CEL's errors quote values, which can be long.
const CAUSE_CHARS: usize = 200;

/// The functions that rules may call.
///
/// It holds function tables only and never changes, so runtimes cannot affect each other by it.
static FUNCTIONS: LazyLock<Arc<cel::Env>> = LazyLock::new(|| {
    let mut env = cel::Env::stdlib();
    for extension in [extensions::strings, extensions::lists, extensions::math] {
        env.add_extension(extension)
            .expect("cel's own extensions do not clash with its standard library");
    }
    ids::declare(&mut env);
    rule_arithmetic::declare(&mut env);
    rule_text::declare(&mut env);
    Arc::new(env)
});

/// A compiled CEL expression.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "A CEL expression.")]
pub struct Rule {
    source: String,
    body: Body,
    reads: Reads,
}

#[derive(Debug, Clone)]
enum Body {
    Cel {
        /// The expression as it was written.
        program: Arc<cel::Program>,
        /// The expression that is evaluated, in which ids compare as text and arithmetic is decimal.
        rewritten: Arc<IdedExpr>,
    },
    Rust(Box<Closure>),
}

impl Rule {
    fn compile(source: String) -> Result<Self, String> {
        let program = FUNCTIONS.compile(&source).map_err(syntax_error)?;
        let analysis = analyse(&program.expression().expr);
        if analysis.depth > MAX_DEPTH {
            return Err(format!(
                "a rule may nest or chain at most {MAX_DEPTH} operations; \
                 name a part under [define]"
            ));
        }
        if let Some(name) = analysis.functions.iter().find(|name| is_unknown(name)) {
            return Err(format!(
                "CEL has no `{name}(…)`; \
                 it has such as `size(x)`, `x.contains(y)` and `x.startsWith(y)`"
            ));
        }
        let mut rewritten = program.expression().clone();
        ids::rewrite(&mut rewritten.expr);
        rule_arithmetic::rewrite(&mut rewritten.expr);
        Ok(Self {
            source,
            body: Body::Cel {
                program: program.into(),
                rewritten: rewritten.into(),
            },
            reads: analysis.reads,
        })
    }

    /// The definition `name`, which is written in Rust. Nothing shows what it reads, so it is taken
    /// to read everything.
    pub(crate) fn in_rust(name: &str, function: Arc<Function>) -> Self {
        let variables = EVERYWHERE.iter().chain(SOMEWHERE);
        let closure = Closure {
            function,
            redactor: Redactor::default(),
        };
        Self {
            source: name.into(),
            body: Body::Rust(closure.into()),
            reads: Reads {
                variables: variables.map(|name| (*name).to_owned()).collect(),
                is_opaque: true,
                ..Reads::default()
            },
        }
    }

    /// Keeps these secrets out of its errors, if it is written in Rust.
    pub(crate) fn redact_with(&mut self, redactor: &Redactor) {
        if let Body::Rust(closure) = &mut self.body {
            closure.redactor = redactor.clone();
        }
    }

    /// The rule as written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The parsed expression, as it was written. A closure has none.
    pub(super) fn syntax(&self) -> Option<&Expr> {
        match &self.body {
            Body::Cel { program, .. } => Some(&program.expression().expr),
            Body::Rust(_) => None,
        }
    }

    /// What the rule names.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// The key, if the whole rule is `context.key` or a definition that stands for that.
    pub fn context_key<'a>(&'a self, definitions: &'a IndexMap<String, Self>) -> Option<&'a str> {
        let mut rule = self;
        // The bound ends the search in a file whose definitions have yet to be checked for circles.
        for _ in 0..definitions.len() {
            if let Some(name) = &rule.reads.only_name
                && let Some(definition) = definitions.get(name)
            {
                rule = definition;
            } else {
                break;
            }
        }
        rule.reads.only_context.as_deref()
    }

    /// Evaluates the rule. The error quotes the rule and gives the cause.
    pub fn value(&self, variables: &dyn Variables) -> Result<Value, String> {
        self.json(variables).map_err(|failure| {
            // A model may be told the error, and must not learn from it what was looked up.
            if self.may_quote_a_fact(variables) {
                self.failure(&failure.cause, &failure.cause).message
            } else {
                failure.message
            }
        })
    }

    /// A closure is taken to read everything, so it matters too whether anything was looked up.
    fn may_quote_a_fact(&self, variables: &dyn Variables) -> bool {
        let has_facts = match variables.get("facts") {
            Ok(None) => false,
            Ok(Some(Value::Object(facts))) => !facts.is_empty(),
            _ => true,
        };
        let reads_facts = |all| self.reads.through(all).variables.contains("facts");
        has_facts && variables.definitions().is_some_and(reads_facts)
    }

    /// The same for a value that a model must not see. The error quotes no rule and no value.
    pub fn hidden_value(&self, variables: &dyn Variables) -> Result<Value, String> {
        self.json(variables).map_err(|failure| failure.cause)
    }

    fn json(&self, variables: &dyn Variables) -> Result<Value, Failure> {
        let expression = match &self.body {
            Body::Cel { rewritten, .. } => rewritten,
            Body::Rust(closure) => return self.call(closure, variables),
        };
        let own = RefCell::default();
        let known = variables.known().unwrap_or(&own);
        if let Some(definitions) = variables.definitions() {
            self.work_out_definitions(definitions, variables, known);
        }
        let result = self.evaluate(expression, variables, known)?;
        let mut value = result
            .json()
            .map_err(|error| self.failure(error, "its value cannot be written as JSON"))?;
        // CEL's maps have no order, and the same call must always have the same body.
        value.sort_all_objects();
        Ok(value)
    }

    /// Adds the definitions that the rule uses, and those that they use. A definition may use only
    /// those above it, so going from the top needs no recursion, however long a chain is.
    fn work_out_definitions(
        &self,
        definitions: &IndexMap<String, Self>,
        variables: &dyn Variables,
        known: &RefCell<Known>,
    ) {
        let mut needed = BTreeSet::new();
        let mut unread = vec![self];
        while let Some(rule) = unread.pop() {
            for name in &rule.reads.variables {
                if let Some((index, name, definition)) = definitions.get_full(name)
                    && !known.borrow().has(name)
                    && needed.insert((index, name))
                {
                    unread.push(definition);
                }
            }
        }
        for (index, name) in needed {
            let value = definitions[index].defined_value(variables, known);
            known.borrow_mut().add(name, value);
        }
    }

    /// Evaluates a definition for the rules that use it. Those above it are known already.
    fn defined_value(
        &self,
        variables: &dyn Variables,
        known: &RefCell<Known>,
    ) -> Result<Box<dyn Val>, Failure> {
        match &self.body {
            Body::Cel { rewritten, .. } => {
                let value = self.evaluate(rewritten, variables, known)?;
                Box::<dyn Val>::try_from(value).map_err(|error| self.failure_by(&error))
            }
            Body::Rust(closure) => self.call(closure, variables).map(known::from_json),
        }
    }

    /// A closure is given no definition, so it cannot lead back to itself.
    fn call(&self, closure: &Closure, variables: &dyn Variables) -> Result<Value, Failure> {
        let variable = |name: &str| {
            if self.reads.variables.contains(name) {
                variables.get(name).ok().flatten()
            } else {
                None
            }
        };
        let scope = Scope {
            variable: &variable,
            now: variables.now(),
        };
        closure
            .call(&self.source, scope)
            .map_err(|cause| self.failure(cause, "a rule in Rust has failed"))
    }

    /// Evaluates a rule whose definitions are known already.
    fn evaluate(
        &self,
        expression: &IdedExpr,
        variables: &dyn Variables,
        known: &RefCell<Known>,
    ) -> Result<cel::Value, Failure> {
        for name in &self.reads.variables {
            if known.borrow().has(name) {
                continue;
            }
            if let Some(value) = variable(name, variables).transpose() {
                known.borrow_mut().add(name, value);
            }
        }
        let result = {
            let known = known.borrow();
            let mut context = Context::with_env(FUNCTIONS.clone());
            context.set_variable_resolver(&*known);
            context.resolve(expression)
        };
        result.map_err(|error| self.explain(&error, variables, known))
    }

    /// Evaluates the rule as a condition. Any value but `true` or `false` is an error.
    pub fn holds(&self, variables: &dyn Variables) -> Result<bool, String> {
        self.value(variables)?
            .as_bool()
            .ok_or_else(|| format!("`{}` is neither true nor false", self.source.trim()))
    }

    /// Words an error of CEL's, to which a definition that failed and a result that was cut are
    /// only names that are missing.
    fn explain(
        &self,
        error: &ExecutionError,
        variables: &dyn Variables,
        known: &RefCell<Known>,
    ) -> Failure {
        if let ExecutionError::UndeclaredReference(name) = error
            && let Some(failure) = known.borrow().failure_of(name)
        {
            return failure.clone();
        }
        // Asking for a definition that has failed would explain it again, and so on down its chain.
        let has_failed = |name: &str| known.borrow().failure_of(name).is_some();
        let names = self.reads.variables.iter().filter(|name| !has_failed(name));
        let values = names.filter_map(|name| variables.get(name).ok().flatten());
        if cut::explains(error, values) {
            self.failure(cut::CAUSE, cut::CAUSE)
        } else {
            self.failure_by(error)
        }
    }

    fn failure_by(&self, error: &ExecutionError) -> Failure {
        let without_values = match error {
            ExecutionError::NoSuchKey(key) if !self.source.contains(key.as_str()) => {
                "No such key".into()
            }
            ExecutionError::NoSuchKey(_)
            | ExecutionError::NoSuchOverload(_)
            | ExecutionError::UndeclaredReference(_) => error.to_string(),
            ExecutionError::IndexOutOfBounds(_) => "Index out of bounds".into(),
            ExecutionError::FunctionError { function, .. } => format!("`{function}` has failed"),
            _ => "an operator cannot take the values that it was given".into(),
        };
        self.failure(error, &without_values)
    }

    fn failure(&self, error: impl Display, without_values: &str) -> Failure {
        let error = error.to_string();
        let error = text::head(&error, CAUSE_CHARS);
        Failure {
            message: format!("`{}` cannot be evaluated: {error}", self.source.trim()),
            cause: without_values.into(),
        }
    }
}

/// One of the run's variables as CEL reads it, if it exists here.
fn variable(name: &str, variables: &dyn Variables) -> Result<Option<Box<dyn Val>>, Failure> {
    if name == "now" {
        let now = time::utc(variables.now()).fixed_offset();
        return Ok(Some(Box::new(CelTimestamp::from(now))));
    }
    match variables.get(name) {
        Ok(value) => Ok(value.map(known::from_json)),
        Err(message) => Err(Failure {
            message,
            cause: format!("`{name}` has no value"),
        }),
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        compile::safely(source, Self::compile)
    }
}

impl AsRef<Reads> for Rule {
    fn as_ref(&self) -> &Reads {
        &self.reads
    }
}

fn syntax_error(errors: ParseErrors) -> String {
    let mut message = String::from("not a valid CEL expression: ");
    if let Some(first) = errors.errors.first() {
        let (_line, column) = first.pos;
        message += &format!("{} (column {column})", first.msg);
    }
    message
}

/// Whether CEL has no function of this name. A method's name has a dot before it.
///
/// cel tells an unknown function from a wrong call of a known one only by running it.
fn is_unknown(function: &str) -> bool {
    let target = if function.starts_with('.') { "''" } else { "" };
    let Ok(call) = FUNCTIONS.compile(&format!("{target}{function}()")) else {
        return false;
    };
    let result = call.execute(&Context::with_env(FUNCTIONS.clone()));
    matches!(result, Err(ExecutionError::UndeclaredReference(_)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    impl Variables for Value {
        fn get(&self, name: &str) -> Result<Option<Value>, String> {
            Ok(Value::get(self, name).cloned())
        }

        fn now(&self) -> Millis {
            86_400_000
        }
    }

    fn rule(source: &str) -> Rule {
        Rule::try_from(source.to_owned()).unwrap()
    }

    #[test]
    fn whole_and_decimal_numbers_compare_as_numbers() {
        let known = json!({"args": {"whole": 100, "decimal": 100.5, "round": 100.0}});
        for source in [
            "args.decimal > 100",
            "args.whole < 100.5",
            "args.round == 100",
            "args.whole + 1 == 101",
            "args.round in [100]",
        ] {
            assert_eq!(rule(source).holds(&known), Ok(true), "{source}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_evaluated_is_an_error_not_false() {
        for source in [
            "args.missing > 1",
            "args.text > 1",
            "args.text",
            "result.ok",
            "args.missing == 1",
            "1 in args.text",
            "[1] in args",
        ] {
            assert!(
                rule(source).holds(&json!({"args": {"text": "9"}})).is_err(),
                "{source}"
            );
        }
    }

    #[test]
    fn a_whole_number_equals_the_text_that_spells_it() {
        let known = json!({"args": {"number": 42, "text": "42", "float": 42.0, "big": u64::MAX}});
        for (source, expected) in [
            ("args.number == args.text", true),
            ("args.text != args.number", false),
            ("args.float == args.text", true),
            ("args.big == '18446744073709551615'", true),
            ("args.text == 42 && '-1' == -1 && '0' == 0", true),
            ("args.number in ['7', '42'] && args.text in [42]", true),
            ("args.number in {'42': 1} && args.text in {42: 1}", true),
            ("[args.text].exists(id, id == args.number)", true),
            ("[7, 42].filter(id, id != args.text) == [7]", true),
            ("{'ids': [args.number]} == {'ids': [args.text]}", true),
            ("args.number in ['042', '+42', '42.0', ' 42', '']", false),
            ("0 in ['-0', '00'] || 4.5 in ['4.5']", false),
            ("args.text in ['042'] || args.text in {'7': 1}", false),
            ("[args.number] == [args.text, 1]", false),
        ] {
            assert_eq!(rule(source).holds(&known), Ok(expected), "{source}");
        }
        let passed_on = rule("[args.text, args.number].filter(id, id == 42)").value(&known);
        assert_eq!(passed_on, Ok(json!(["42", 42])));
    }

    #[test]
    fn arithmetic_is_decimal() {
        let known = json!({"args": {
            "lines": [{"paid": 0.1}, {"paid": 0.2}, {"paid": 3}],
            "long": "12345678901234567.89",
        }});
        for (source, expected) in [
            ("19.5 * 3", json!(58.5)),
            ("19.9 * 3", json!(59.7)),
            ("19.9 * 100", json!(1990)),
            ("100.1 - 100", json!(0.1)),
            ("0.1 + 0.2 == 0.3", json!(true)),
            (
                "[7 / 2, 6 / 2, int(7 / 2), 7 % 2, -7 % 2, 7.5 % 2]",
                json!([3.5, 3, 3, 1, -1, 1.5]),
            ),
            ("10 / 3", json!(10.0 / 3.0)),
            ("10 / 3 * 3 == 10", json!(true)),
            (
                "[round(2.5), round(-2.5), round(2.675, 2)]",
                json!([3, -3, 2.68]),
            ),
            (
                "[round(10 / 3, 2), round(1250, -2), round(0.004, 2)]",
                json!([3.33, 1300, 0]),
            ),
            ("[sum([]), sum([0.1, 0.2])]", json!([0, 0.3])),
            ("args.lines.map(line, line.paid).sum()", json!(3.3)),
            ("math.round(19.9 * 100.0)", json!(1990)),
            ("'%.2f'.format([19.5 * 2])", json!("39.00")),
            ("9223372036854775807 + 1", json!(9223372036854775808_u64)),
            ("args.long + 0.01", json!("12345678901234567.9")),
            (
                "args.long > 200 && 12345678901234568 > args.long",
                json!(true),
            ),
            ("string(1) + string(2) + 'a'", json!("12a")),
            ("size(args.lines + args.lines)", json!(6)),
            ("now - duration('1h') < now", json!(true)),
        ] {
            assert_eq!(rule(source).value(&known), Ok(expected), "{source}");
        }
        for source in [
            "1 / 0",
            "1.5 % 0",
            "sum([1, '2'])",
            "sum(1)",
            "round('1')",
            "null * 2",
        ] {
            assert!(rule(source).value(&known).is_err(), "{source}");
        }
    }

    #[test]
    fn now_is_a_timestamp() {
        assert_eq!(
            rule("now - timestamp('1970-01-01T00:00:00Z') == duration('24h')").holds(&json!({})),
            Ok(true)
        );
    }

    #[test]
    fn variables_bound_by_a_macro_are_not_reads() {
        let rule = rule("calls.exists(c, c.ok && args.id == c.args.id) && type(x) == int");
        assert_eq!(
            rule.reads().variables.iter().collect::<Vec<_>>(),
            ["args", "calls", "x"]
        );
    }
}
