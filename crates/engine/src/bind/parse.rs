//! SQL text to syntax trees.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Statement, visit_relations};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::{Error, Result};

/// A chain of operators is a tree as deep as it is long, and every step of planning recurses through it.
const MOST_OPERATORS: usize = 2000;

fn parse<T>(sql: &str, what: &str, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let parsed = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(ParserError::from).and_then(
        |mut tokens| {
            for token in &mut tokens {
                // Logs are full of columns called `user`, and there is no session user to mean instead.
                if let Token::Word(word) = &mut token.token
                    && word.keyword == Keyword::USER
                {
                    word.keyword = Keyword::NoKeyword;
                }
            }
            let is_operator = |token: &&TokenWithSpan| match &token.token {
                Token::Word(word) => matches!(word.keyword, Keyword::AND | Keyword::OR | Keyword::UNION),
                token => matches!(
                    token,
                    Token::Plus
                        | Token::Minus
                        | Token::Mul
                        | Token::Div
                        | Token::Mod
                        | Token::StringConcat
                        | Token::DoubleColon
                ),
            };
            if tokens.iter().filter(is_operator).count() > MOST_OPERATORS {
                return Err(ParserError::ParserError(format!(
                    "it has more than {MOST_OPERATORS} operators; for many values, use IN (...) or a join"
                )));
            }
            let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
            let parsed = read(&mut parser)?;
            while parser.consume_token(&Token::SemiColon) {}
            parser.expect_token(&Token::EOF).map(|_| parsed)
        },
    );
    parsed.map_err(|error| {
        let cause = error.to_string().replace("sql parser error: ", "");
        Error::usage(format!("{what} is not valid SQL: {cause}"))
            .hint("put text in 'single' quotes, and odd names in \"double\" quotes")
    })
}

/// A query, or `EXPLAIN` of one. Other statements would read or write files without our checks.
pub(super) fn statement(sql: &str) -> Result<Statement> {
    let statement = parse(sql, "the query", |parser| parser.parse_statement())?;
    let inner = if let Statement::Explain { statement, .. } = &statement { statement } else { &statement };
    match inner {
        Statement::Query(_) => Ok(statement),
        _ => Err(Error::usage("only queries can be run").hint("write SELECT ..., and name the output with -o")),
    }
}

pub(super) fn expression(sql: &str) -> Result<Expr> {
    parse(sql, &format!("`{}`", headrig_scan::excerpt(sql, 80)), |parser| parser.parse_expr())
}

/// An expression, and the name that `AS` gives it.
pub(super) fn named_expression(sql: &str) -> Result<(Expr, Option<String>)> {
    parse(sql, &format!("`{}`", headrig_scan::excerpt(sql, 80)), |parser| {
        let expr = parser.parse_expr()?;
        let alias = parser.parse_keyword(Keyword::AS).then(|| parser.parse_identifier()).transpose()?;
        Ok((expr, alias.map(|alias| alias.value)))
    })
}

/// The input that a table name such as `'events-*.jsonl'` stands for.
pub(super) fn quoted_path(name: &ObjectName) -> Option<&str> {
    let [part] = &name.0[..] else { return None };
    part.as_ident().filter(|ident| ident.quote_style == Some('\'')).map(|ident| ident.value.as_str())
}

/// The inputs that a query names in `FROM`, each once.
pub(crate) fn paths_in_query(sql: &str) -> Result<Vec<String>> {
    let mut paths = indexmap::IndexSet::new();
    let _ = visit_relations(&statement(sql)?, |name| {
        paths.extend(quoted_path(name).map(str::to_owned));
        ControlFlow::<()>::Continue(())
    });
    Ok(paths.into_iter().collect())
}

/// Splits `a, f(b, c)` at the commas that are outside brackets and quotes.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let items = list.split(|character| {
        match (character, quote) {
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            ('(' | '[' | '{', None) => depth += 1,
            (')' | ']' | '}', None) => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && quote.is_none()
    });
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}
