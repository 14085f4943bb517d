//! Walks a parsed rule once, to find what it reads, what it calls and how deep it is.
//!
//! The `cel` crate has a list of references of its own, but that also has the variables that macros
//! bind, such as the `c` of `calls.exists(c, c.ok)`.

use std::collections::BTreeSet;

use cel::common::ast::operators::{
    CONDITIONAL, EQUALS, GREATER, GREATER_EQUALS, IN, LESS, LESS_EQUALS, LOGICAL_AND, LOGICAL_NOT,
    LOGICAL_OR, NOT_EQUALS,
};
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue};

use crate::topology::expression::reads::{Kind, Reads};
use crate::topology::expression::syntax::{parts, path};

/// The names of CEL's types. They look like variables, as in `type(x) == int`.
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

/// The names that functions are grouped under. They look like variables, as in `math.abs(x)`.
const NAMESPACES: [&str; 4] = ["math", "lists", "strings", "optional"];

/// What is known about a rule without running it.
pub(super) struct Analysis {
    pub reads: Reads,
    /// The functions that it calls. A method's name has a dot before it.
    pub functions: BTreeSet<String>,
    /// How many operations it nests or chains.
    pub depth: usize,
}

pub(super) fn analyse(rule: &Expr) -> Analysis {
    let mut walk = Walk::default();
    walk.reads.only_context = context_key(rule).map(String::from);
    if let Expr::Ident(name) = rule {
        walk.reads.only_name = Some(name.clone());
    }
    let depth = walk.visit(rule);
    Analysis {
        reads: walk.reads,
        functions: walk.functions,
        depth,
    }
}

/// A variable that a macro such as `exists` binds.
struct Bound<'a> {
    name: &'a str,
    /// Whether it is an element of `calls`.
    is_call: bool,
}

#[derive(Default)]
struct Walk<'a> {
    reads: Reads,
    functions: BTreeSet<String>,
    /// The variables that the macros around the current expression bind.
    scope: Vec<Bound<'a>>,
}

impl<'a> Walk<'a> {
    /// Records what an expression reads and calls, and returns its depth.
    fn visit(&mut self, expr: &'a Expr) -> usize {
        if let Some(path) = path(expr) {
            if self.is_variable(path[0]) {
                self.reads.add_path(&path);
            }
            return path.len();
        }
        if let Expr::Comprehension(each) = expr {
            return 1 + self.visit_macro(each);
        }
        if let Expr::Call(call) = expr {
            self.add_call(call);
        }
        let mut deepest = 0;
        for part in parts(expr) {
            deepest = deepest.max(self.visit(part));
        }
        1 + deepest
    }

    /// Returns the depth of the macro's deepest part.
    fn visit_macro(&mut self, each: &'a ComprehensionExpr) -> usize {
        // The list that a macro goes through is outside the scope of its variables.
        let mut deepest = self.visit(&each.iter_range.expr);
        let outer_scope = self.scope.len();
        let is_over_calls = matches!(&each.iter_range.expr, Expr::Ident(name) if name == "calls");
        self.bind(&each.iter_var, is_over_calls);
        self.bind(&each.accu_var, false);
        if let Some(name) = &each.iter_var2 {
            self.bind(name, false);
        }
        for part in [
            &each.accu_init,
            &each.loop_cond,
            &each.loop_step,
            &each.result,
        ] {
            deepest = deepest.max(self.visit(&part.expr));
        }
        self.scope.truncate(outer_scope);
        deepest
    }

    fn bind(&mut self, name: &'a str, is_call: bool) {
        self.scope.push(Bound { name, is_call });
    }

    /// Whether a name is one that the run must supply. The parser's own names start with `@`.
    fn is_variable(&self, name: &str) -> bool {
        let is_cels = TYPES.contains(&name) || NAMESPACES.contains(&name) || name.starts_with('@');
        !is_cels && !self.scope.iter().any(|bound| bound.name == name)
    }

    /// Records what one call of an operator or function shows.
    fn add_call(&mut self, call: &CallExpr) {
        let args: Vec<&Expr> = call.args.iter().map(|arg| &arg.expr).collect();
        match (call.func_name.as_str(), &args[..]) {
            (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, [a, b]) => {
                self.add_comparison(a, b);
                self.add_comparison(b, a);
            }
            (IN, [subject, Expr::List(list)]) => {
                for element in &list.elements {
                    self.add_comparison(subject, &element.expr);
                }
            }
            (CONDITIONAL, [condition, ..]) => self.add_use(condition, Kind::Flag),
            (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT, conditions) => {
                for condition in conditions {
                    self.add_use(condition, Kind::Flag);
                }
            }
            (name, _) if name.chars().all(char::is_alphanumeric) => {
                self.functions.insert(qualified_name(call));
            }
            _ => {}
        }
    }

    /// Records what a comparison with a literal shows about its subject.
    fn add_comparison(&mut self, subject: &Expr, other: &Expr) {
        let Expr::Literal(literal) = other else {
            return;
        };
        match literal {
            LiteralValue::Boolean(_) => self.add_use(subject, Kind::Flag),
            LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_) => {
                self.add_use(subject, Kind::Number);
            }
            LiteralValue::String(text) => {
                self.add_use(subject, Kind::Text);
                if self.is_tool_of_a_call(subject) {
                    self.reads.tools.insert(text.inner().into());
                }
            }
            LiteralValue::Bytes(_) | LiteralValue::Null => {}
        }
    }

    /// Records what an expression is used as, if it is a key of `context` or a plain name.
    fn add_use(&mut self, expr: &Expr, kind: Kind) {
        if let Some(key) = context_key(expr) {
            let kinds = self.reads.context.entry(key.into()).or_default();
            kinds.insert(kind);
        } else if let Expr::Ident(name) = expr
            && self.is_variable(name)
        {
            self.reads
                .names
                .entry(name.clone())
                .or_default()
                .insert(kind);
        }
    }

    /// Whether an expression is the `c.tool` of something like `calls.exists(c, …)`.
    fn is_tool_of_a_call(&self, expr: &Expr) -> bool {
        let path = path(expr).unwrap_or_default();
        let is_its_tool = |bound: &Bound<'_>| bound.is_call && path == [bound.name, "tool"];
        self.scope.iter().any(is_its_tool)
    }
}

/// The key, if an expression is `context.key`. `has(context.key)` does not read the value.
fn context_key(expr: &Expr) -> Option<&str> {
    if let Expr::Select(select) = expr
        && !select.test
        && matches!(&select.operand.expr, Expr::Ident(name) if name == "context")
    {
        return Some(&select.field);
    }
    None
}

/// A function's name as `size`, `math.abs` or, for a method, `.contains`.
fn qualified_name(call: &CallExpr) -> String {
    let name = &call.func_name;
    match call.target.as_ref().map(|target| &target.expr) {
        Some(Expr::Ident(space)) if NAMESPACES.contains(&space.as_str()) => {
            format!("{space}.{name}")
        }
        Some(_) => format!(".{name}"),
        None => name.clone(),
    }
}
