//! Parses a model's statement, and checks that it is one `SELECT` of a tool's tables.

use std::ops::ControlFlow;

use sqlparser::ast::{
    DataType, Expr, Ident, InTarget, ObjectName, ObjectNamePart, Query, Select, SetExpr, Statement,
    TableFactor, Visit, Visitor,
};
use sqlparser::parser::Parser;

use super::allowed::Dialect;
use super::spelling::{Respelt, respell};

const ONLY_SELECT: &str = "Write one SELECT. Nothing can be changed here.";

/// A statement that has passed the checks which need no database. Only [`check`] makes one.
pub(in crate::tool::sql) struct Checked {
    respelt: Respelt,
    reads_a_table: bool,
}

impl Checked {
    pub(super) fn text(&self) -> &str {
        &self.respelt.text
    }

    /// Whether it names any of the tool's tables. If not, its rows are the model's own figures.
    pub(super) fn reads_a_table(&self) -> bool {
        self.reads_a_table
    }

    /// Every name that the database could take for a function's, whatever the parser took it for.
    #[cfg(feature = "postgres")]
    pub(super) fn possible_functions(&self) -> &[String] {
        &self.respelt.possible_functions
    }
}

/// Checks what a model has written. The error is worded for the model.
///
/// The parser recurses once for each operator of a chain, so this needs a large stack.
pub(super) fn check(written: &str, dialect: Dialect, tables: &[String]) -> Result<Checked, String> {
    let respelt = respell(written, dialect)?;
    let statements = Parser::parse_sql(dialect.grammar(), &respelt.text)
        .map_err(|error| format!("{error}, in: {}", respelt.text))?;
    let [Statement::Query(query)] = &statements[..] else {
        return Err(ONLY_SELECT.into());
    };
    let mut checker = Checker {
        dialect,
        tables,
        scopes: Vec::new(),
        reads_a_table: false,
    };
    match query.visit(&mut checker) {
        ControlFlow::Continue(()) => Ok(Checked {
            respelt,
            reads_a_table: checker.reads_a_table,
        }),
        ControlFlow::Break(cause) => Err(cause),
    }
}

/// The `WITH` of one query that is being visited.
struct Scope {
    /// Each name, with the address of the query that defines it.
    names: Vec<(String, *const Query)>,
    /// How many of them can be referred to here. Without `RECURSIVE`, PostgreSQL takes a name for a
    /// real table's until its definition has ended.
    visible: usize,
}

struct Checker<'a> {
    dialect: Dialect,
    tables: &'a [String],
    scopes: Vec<Scope>,
    reads_a_table: bool,
}

type Checking = ControlFlow<String>;

fn require(holds: bool, cause: impl FnOnce() -> String) -> Checking {
    if holds {
        ControlFlow::Continue(())
    } else {
        ControlFlow::Break(cause())
    }
}

impl Checker<'_> {
    fn fold(&self, name: &Ident) -> String {
        self.dialect.fold(&name.value, name.quote_style.is_some())
    }

    /// The parts of a name. There are none if any part is not a plain name.
    fn parts(&self, name: &ObjectName) -> Vec<String> {
        let idents = name.0.iter().map(ObjectNamePart::as_ident);
        let parts: Option<Vec<String>> = idents.map(|ident| Some(self.fold(ident?))).collect();
        parts.unwrap_or_default()
    }

    fn check_table(&mut self, name: &ObjectName) -> Checking {
        let parts = self.parts(name);
        let is_listed = self.tables.iter().any(|table| {
            let listed = table.split('.').map(|part| self.dialect.fold(part, true));
            listed.eq(parts.iter().cloned())
        });
        let mut defined = self
            .scopes
            .iter()
            .flat_map(|scope| &scope.names[..scope.visible]);
        let is_defined = defined.any(|(own, _)| parts == std::slice::from_ref(own));
        self.reads_a_table |= is_listed && !is_defined;
        require(is_listed || is_defined, || {
            let tables = self.tables.join(", ");
            format!("{name} cannot be read. The tables are: {tables}.")
        })
    }

    fn check_function(&self, name: &ObjectName, is_allowed: fn(Dialect, &str) -> bool) -> Checking {
        let parts = self.parts(name);
        let holds = matches!(&parts[..], [only] if is_allowed(self.dialect, only));
        require(holds, || format!("The function {name} is not available."))
    }

    fn check_type(&self, data_type: &DataType) -> Checking {
        let name = data_type.to_string().to_ascii_lowercase();
        let first_word = name.split([' ', '(', '[']).next().unwrap_or_default();
        require(self.dialect.has_type(first_word), || {
            format!("The type {name} is not available.")
        })
    }
}

/// Whether the body of a query has only `SELECT` and `VALUES`. A nested query is visited by itself.
fn only_selects(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_) => true,
        SetExpr::SetOperation { left, right, .. } => only_selects(left) && only_selects(right),
        _ => false,
    }
}

impl Visitor for Checker<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> Checking {
        let only_reads = only_selects(&query.body) && query.locks.is_empty();
        require(only_reads, || ONLY_SELECT.into())?;
        let mut scope = Scope {
            names: Vec::new(),
            visible: 0,
        };
        if let Some(with) = &query.with {
            for table in &with.cte_tables {
                let definition = std::ptr::from_ref(&*table.query);
                scope.names.push((self.fold(&table.alias.name), definition));
            }
            if with.recursive || self.dialect == Dialect::Sqlite {
                scope.visible = scope.names.len();
            }
        }
        self.scopes.push(scope);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> Checking {
        self.scopes.pop();
        if let Some(outer) = self.scopes.last_mut()
            && let Some((_, definition)) = outer.names.get(outer.visible)
            && std::ptr::eq(*definition, query)
        {
            outer.visible += 1;
        }
        ControlFlow::Continue(())
    }

    /// The parser takes `regclass 'x'` for a column and its alias, and PostgreSQL for a cast.
    fn pre_visit_ident(&mut self, ident: &Ident) -> Checking {
        let is_a_string = ident.quote_style == Some('\'');
        require(!is_a_string || self.dialect == Dialect::Sqlite, || {
            "Write a name between double quotes.".into()
        })
    }

    fn pre_visit_select(&mut self, select: &Select) -> Checking {
        require(select.into.is_none(), || ONLY_SELECT.into())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Checking {
        match factor {
            TableFactor::Table {
                name, args: None, ..
            } => self.check_table(name),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                self.check_function(name, Dialect::has_row_function)
            }
            TableFactor::Derived { .. }
            | TableFactor::NestedJoin { .. }
            | TableFactor::UNNEST { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break("Select only from tables and subqueries.".into()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Checking {
        match expr {
            Expr::Function(function) => self.check_function(&function.name, Dialect::has_function),
            Expr::Cast { data_type, .. } => self.check_type(data_type),
            Expr::TypedString(typed) => self.check_type(&typed.data_type),
            Expr::In {
                target: InTarget::Table { .. },
                ..
            } => ControlFlow::Break("After IN, write a list or a subquery in brackets.".into()),
            _ => ControlFlow::Continue(()),
        }
    }
}
