//! The part of C# that policies use for keys and conditions, read into a tree.

/// Every step of parsing counts, so that neither the tree nor the parser can run deep.
const MAX_STEPS: usize = 160;
/// From the loosest to the tightest. A longer one comes before its own start.
const OPERATORS: [&[&str]; 6] = [&["??"], &["||"], &["&&"], &["==", "!="], &["<=", ">=", "<", ">"], &["+"]];
const TYPES: [&str; 8] = ["var", "string", "String", "int", "bool", "object", "Jwt", "string[]"];

#[derive(Clone)]
pub(super) enum Expression {
    Text(String),
    Number(u64),
    Name(String),
    /// A property, or a method with its arguments. An index is the method `[]`.
    Member(Box<Expression>, String, Vec<Expression>),
    Not(Box<Expression>),
    Binary(&'static str, Box<[Expression; 2]>),
    /// The condition, and then its two values.
    Choice(Box<[Expression; 3]>),
    /// A local variable's value, and then what uses it.
    With(String, Box<[Expression; 2]>),
}

struct Parser<'a> {
    rest: &'a str,
    steps: usize,
}

/// `text` starts with `@(` or `@{`. `None` if it uses anything else of C#.
pub(super) fn parse(text: &str) -> Option<Expression> {
    let mut parser = Parser { rest: text.strip_prefix('@')?, steps: 0 };
    let expression = if parser.rest.starts_with('(') { parser.primary()? } else { parser.branch()? };
    parser.rest.trim().is_empty().then_some(expression)
}

impl Parser<'_> {
    fn skips(&mut self, start: &str) -> bool {
        self.rest.trim_start().strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, start: &str) -> Option<()> {
        self.skips(start).then_some(())
    }

    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MAX_STEPS).then_some(())
    }

    /// Goes back to where it was if `read` finds nothing.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.rest;
        read(self).or_else(|| {
            self.rest = before;
            None
        })
    }

    fn word(&mut self) -> Option<String> {
        let rest = self.rest.trim_start();
        let (word, rest) =
            rest.split_at(rest.find(|own: char| !own.is_alphanumeric() && own != '_').unwrap_or(rest.len()));
        self.rest = rest;
        (!word.is_empty()).then(|| word.into())
    }

    fn skips_word(&mut self, wanted: &[&str]) -> bool {
        let typed = |own: &mut Self| Some(own.word()? + if own.skips("[]") { "[]" } else { "" });
        self.attempt(|own| typed(own).filter(|word| wanted.contains(&word.as_str()))).is_some()
    }

    /// Statements that end in a `return`, with or without braces.
    fn branch(&mut self) -> Option<Expression> {
        let has_braces = self.skips("{");
        self.statements().filter(|_| !has_braces || self.skips("}"))
    }

    fn statements(&mut self) -> Option<Expression> {
        self.step()?;
        if self.skips_word(&["return"]) {
            return self.expression().filter(|_| self.skips(";"));
        }
        if self.skips_word(&["if"]) {
            let (condition, then) = (self.primary()?, self.branch()?);
            let otherwise = if self.skips_word(&["else"]) { self.branch()? } else { self.statements()? };
            return Some(Expression::Choice([condition, then, otherwise].into()));
        }
        self.skips_word(&TYPES).then_some(())?;
        let name = self.word().filter(|_| self.skips("="))?;
        let value = self.expression().filter(|_| self.skips(";"))?;
        Some(Expression::With(name, [value, self.statements()?].into()))
    }

    fn expression(&mut self) -> Option<Expression> {
        let condition = self.binary(0)?;
        if !self.skips("?") {
            return Some(condition);
        }
        self.step()?;
        let then = self.expression().filter(|_| self.skips(":"))?;
        Some(Expression::Choice([condition, then, self.expression()?].into()))
    }

    fn binary(&mut self, level: usize) -> Option<Expression> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.skips(operator)) {
            left = Expression::Binary(operator, [left, self.binary(level + 1)?].into());
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expression> {
        self.step()?;
        if self.skips("!") {
            return Some(Expression::Not(self.unary()?.into()));
        }
        if self.attempt(|own| (own.skips("(") && own.skips_word(&TYPES) && own.skips(")")).then_some(())).is_some() {
            return self.unary();
        }
        let mut value = self.primary()?;
        loop {
            let (name, arguments) = if self.skips("?.") || self.skips(".") {
                let name = self.word()?;
                self.attempt(|own| (own.skips("<") && own.skips_word(&TYPES) && own.skips(">")).then_some(()));
                (name, if self.skips("(") { self.arguments(")")? } else { Vec::new() })
            } else if self.skips("?[") || self.skips("[") {
                ("[]".into(), self.arguments("]")?)
            } else if self.skips_word(&["as"]) && self.skips_word(&TYPES) {
                continue;
            } else {
                return Some(value);
            };
            self.step()?;
            value = Expression::Member(value.into(), name, arguments);
        }
    }

    fn arguments(&mut self, end: &str) -> Option<Vec<Expression>> {
        let mut all = Vec::new();
        while !self.skips(end) {
            (all.is_empty() || self.skips(",")).then_some(())?;
            all.push(self.expression()?);
        }
        Some(all)
    }

    fn primary(&mut self) -> Option<Expression> {
        if self.skips("(") {
            return self.expression().filter(|_| self.skips(")"));
        }
        if let Some(start) = ["\"", "'", "$\""].into_iter().find(|start| self.skips(start)) {
            return self.text(start.chars().last()?, start.len() > 1);
        }
        let word = self.word()?;
        Some(word.parse().map_or(Expression::Name(word), Expression::Number))
    }

    fn character(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn text(&mut self, quote: char, is_interpolated: bool) -> Option<Expression> {
        let mut text = String::new();
        loop {
            match self.character()? {
                end if end == quote => return Some(Expression::Text(text)),
                '\\' => text.push(self.character().filter(|own| "\\\"'".contains(*own))?),
                '{' if is_interpolated => {
                    let start = Expression::Binary("+", [Expression::Text(text), self.expression()?].into());
                    self.expect("}")?;
                    return Some(Expression::Binary("+", [start, self.text(quote, true)?].into()));
                }
                other => text.push(other),
            }
        }
    }
}
