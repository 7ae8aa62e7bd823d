//! Small helpers that take SQL syntax trees apart, and put them together.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments,
    Ident, ObjectName, SelectItem, Subscript, Value,
};

/// The quote of an identifier that is already bound. The parser never produces it.
const BOUND: char = '[';

pub(super) fn bound(name: impl Into<String>) -> Ident {
    Ident::with_quote(BOUND, name)
}

pub(super) fn mark_bound(expr: &mut Expr) {
    match expr {
        Expr::Identifier(ident) => ident.quote_style = Some(BOUND),
        Expr::CompoundIdentifier(idents) => idents.iter_mut().for_each(|ident| ident.quote_style = Some(BOUND)),
        Expr::Nested(inner) | Expr::CompoundFieldAccess { root: inner, .. } => mark_bound(inner),
        _ => {}
    }
}

pub(super) fn key(access: &AccessExpr) -> Option<String> {
    match access {
        AccessExpr::Dot(Expr::Identifier(ident)) => Some(ident.value.clone()),
        AccessExpr::Subscript(Subscript::Index { index }) => text_literal(index).map(str::to_owned),
        _ => None,
    }
}

pub(super) fn text_literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(value) if let Value::SingleQuotedString(text) = &value.value => Some(text),
        _ => None,
    }
}

/// The parts of a name that is not yet bound: `a`, `t.a.b` or `a['b']`.
pub(super) fn parts(expr: &Expr) -> Option<Vec<String>> {
    let unbound = |ident: &Ident| (ident.quote_style != Some(BOUND)).then(|| ident.value.clone());
    match expr {
        Expr::Identifier(ident) => Some(vec![unbound(ident)?]),
        Expr::CompoundIdentifier(idents) => idents.iter().map(unbound).collect(),
        Expr::Nested(inner) => parts(inner),
        Expr::CompoundFieldAccess { root, access_chain } => {
            parts(root)?.into_iter().map(Some).chain(access_chain.iter().map(key)).collect()
        }
        _ => None,
    }
}

pub(super) fn conjuncts(mut condition: Expr) -> Vec<Expr> {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op: BinaryOperator::And, right } = condition {
        parts.push(*right);
        condition = *left;
    }
    parts.push(condition);
    parts.reverse();
    parts
}

pub(super) fn name_of(function: &Function) -> String {
    function.name.to_string().to_lowercase()
}

pub(super) fn arguments(list: &mut FunctionArgumentList) -> impl Iterator<Item = &mut Expr> {
    list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    })
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        parameters: FunctionArguments::None,
        uses_odbc_syntax: false,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The expressions one of which is the value of `expr`.
pub(super) fn choices(expr: &mut Expr) -> Vec<&mut Expr> {
    let is_choice =
        |function: &Function| ["coalesce", "ifnull", "nvl", "greatest", "least"].contains(&&*name_of(function));
    match expr {
        Expr::Nested(inner) => choices(inner),
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter_mut().map(|case| &mut case.result).chain(else_result.as_deref_mut()).collect()
        }
        Expr::Function(function) if is_choice(function) => match &mut function.args {
            FunctionArguments::List(list) => arguments(list).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

pub(super) fn expr_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

pub(super) fn alias_of(item: &SelectItem) -> Option<&str> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(&alias.value),
        _ => None,
    }
}
