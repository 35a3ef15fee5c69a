//! The grammar: operators, parentheses and argument lists.

use super::cursor::{Cursor, Parsed};
use super::filters;
use crate::client::filter::Node;
use crate::lens::escape;

const MAX_NESTING: usize = 64;

pub struct Argument<'a> {
    pub offset: usize,
    /// As written, without the outer quotes.
    pub text: &'a str,
    pub is_quoted: bool,
}

struct Parser<'a> {
    input: Cursor<'a>,
    depth: usize,
}

pub fn parse(text: &str) -> Parsed<Node> {
    let mut parser = Parser::new(text);
    let node = parser.any_of()?;
    if parser.input.rest().is_empty() {
        Ok(node)
    } else {
        parser.input.fail("expected AND, OR or the end")
    }
}

/// How much of the start of `text` is a filter.
pub fn len_of_filter(text: &str) -> Parsed<usize> {
    let mut parser = Parser::new(text);
    parser.any_of().map(|_| parser.input.offset)
}

/// Bytes as they are written between a filter's quotes.
pub fn literal(bytes: &[u8]) -> String {
    escape(bytes).replace('\'', "''")
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self { input: Cursor { text, offset: 0 }, depth: 0 }
    }

    fn peek_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.input.rest().split(|c| !belongs(c)).next().unwrap_or_default()
    }

    fn take_word(&mut self, word: &str) -> bool {
        self.peek_while(char::is_alphanumeric) == word && self.input.take(word)
    }

    fn list(
        &mut self,
        word: &str,
        item: fn(&mut Self) -> Parsed<Node>,
        join: fn(Vec<Node>) -> Node,
    ) -> Parsed<Node> {
        let mut nodes = vec![item(self)?];
        while self.take_word(word) {
            nodes.push(item(self)?);
        }
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { join(nodes) })
    }

    fn any_of(&mut self) -> Parsed<Node> {
        self.list("OR", |parser| parser.list("AND", Self::term, Node::All), Node::Any)
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parsed<Node>) -> Parsed<Node> {
        if self.depth == MAX_NESTING {
            return self.input.fail(&format!("nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let node = inner(self);
        self.depth -= 1;
        node
    }

    fn term(&mut self) -> Parsed<Node> {
        if self.input.take("(") {
            let node = self.nested(Self::any_of)?;
            return if self.input.take(")") {
                Ok(node)
            } else {
                self.input.fail("expected AND, OR or `)`")
            };
        }
        for (word, wrap) in [("SKIP", Node::Skip as fn(_) -> _), ("WHILE", Node::While)] {
            if self.take_word(word) {
                return Ok(wrap(Box::new(self.nested(Self::term)?)));
            }
        }
        let name = self.peek_while(char::is_alphanumeric);
        let build = filters::find(name).map_err(|problem| (self.input.offset, problem))?;
        if !(self.input.take(name) && self.input.take("(")) {
            return self.input.fail("expected `(`");
        }
        let mut arguments = Vec::new();
        while !self.input.take(")") {
            if !arguments.is_empty() && !self.input.take(",") {
                return self.input.fail("expected `,` or `)`");
            }
            arguments.push(self.argument()?);
        }
        build.apply(arguments, self.input.offset - 1)
    }

    fn argument(&mut self) -> Parsed<Argument<'a>> {
        let (rest, offset) = (self.input.rest(), self.input.offset);
        if rest.starts_with(['"', '‘', '’', '“']) {
            return self.input.fail("strings take plain single quotes");
        }
        let Some(inside) = rest.strip_prefix('\'') else {
            let text = self.peek_while(|c| !c.is_whitespace() && !",()'".contains(c));
            self.input.take(text);
            return match text {
                "" => self.input.fail("expected an argument or `)`"),
                _ => Ok(Argument { offset, text, is_quoted: false }),
            };
        };
        let mut len = 0;
        loop {
            let Some(quote) = inside[len..].find('\'') else {
                return self
                    .input
                    .fail("this quote is never closed (inside a string, write '' for ')");
            };
            len += quote;
            if !inside[len..].starts_with("''") {
                self.input.offset += len + 2;
                return Ok(Argument { offset, text: &inside[..len], is_quoted: true });
            }
            len += 2;
        }
    }
}
