//! Reading a policy file. It is XML, except that expressions may hold raw quotes, `<` and `&&`.

use quick_xml::escape::unescape;

const MAX_DEPTH: usize = 64;
const LONGEST_ENTITY: usize = 10;

#[derive(Clone, Default)]
pub(super) struct Element {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) attributes: Vec<(String, String)>,
    pub(super) text: String,
    pub(super) children: Vec<Element>,
}

/// A line, and what is wrong there.
type Error = (usize, String);

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl Element {
    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Itself, and all that is inside it.
    pub(super) fn all(&self) -> Vec<&Element> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }
}

pub(super) fn parse(text: &str) -> Result<Element, Error> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { rest: text.trim_start_matches('\u{feff}'), line: 1 };
    let mut file = Element::default();
    reader.content(&mut file, 0)?;
    match <[Element; 1]>::try_from(file.children) {
        Ok([root]) if reader.rest.is_empty() && file.text.is_empty() => Ok(root),
        _ => Err(reader.error("a policy file is one element, such as <policies>, and nothing else")),
    }
}

impl<'a> Reader<'a> {
    fn error(&self, what: &str) -> Error {
        (self.line, what.into())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        taken
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|own| !is_wanted(own)).unwrap_or(self.rest.len()))
    }

    fn skips(&mut self, start: &str) -> bool {
        self.rest.starts_with(start) && !self.take(start.len()).is_empty()
    }

    fn take_through(&mut self, end: &str) -> Result<&'a str, Error> {
        let length = self.rest.find(end).ok_or_else(|| self.error(&format!("{end} is missing")))?;
        Ok(&self.take(length + end.len())[..length])
    }

    fn name(&mut self) -> Result<&'a str, Error> {
        let name = self.take_while(|own| own.is_alphanumeric() || "-_:.".contains(own));
        self.take_while(char::is_whitespace);
        if name.is_empty() { Err(self.error("a name is expected here")) } else { Ok(name) }
    }

    /// An entity gives its character, and any other `&` is itself.
    fn character(&mut self) -> Result<char, Error> {
        let first = self.rest.chars().next().ok_or_else(|| self.error("the file ends too early"))?;
        let end = self.rest.bytes().take(LONGEST_ENTITY).position(|byte| byte == b';').filter(|_| first == '&');
        let entity = end.and_then(|end| Some((unescape(&self.rest[..=end]).ok()?.chars().next()?, end + 1)));
        let (character, length) = entity.unwrap_or((first, first.len_utf8()));
        self.take(length);
        Ok(character)
    }

    /// Copies the expression that starts here, if one does, up to its closing bracket.
    fn expression(&mut self, out: &mut String) -> Result<(), Error> {
        out.push_str(self.take_while(char::is_whitespace));
        if !self.rest.starts_with("@(") && !self.rest.starts_with("@{") {
            return Ok(());
        }
        let (line, mut depth) = (self.line, 0);
        let unclosed = |_: Error| (line, "this expression is not closed".to_owned());
        loop {
            if self.rest.starts_with("//") || self.rest.starts_with("/*") {
                self.take_through(if self.rest.starts_with("//") { "\n" } else { "*/" }).map_err(unclosed)?;
                out.push(' ');
            }
            let is_verbatim = out.ends_with('@') || out.ends_with("@$");
            let character = self.character().map_err(unclosed)?;
            out.push(character);
            match character {
                '(' | '{' => depth += 1,
                ')' | '}' if depth == 1 => return Ok(()),
                ')' | '}' => depth -= 1,
                '"' | '\'' => self.literal(character, is_verbatim, out).map_err(unclosed)?,
                _ => {}
            }
        }
    }

    fn literal(&mut self, quote: char, is_verbatim: bool, out: &mut String) -> Result<(), Error> {
        loop {
            let character = self.character()?;
            out.push(character);
            match character {
                '\\' if !is_verbatim => out.push(self.character()?),
                _ if character == quote => return Ok(()),
                _ => {}
            }
        }
    }

    /// Up to an `end` that is outside any expression.
    fn value(&mut self, end: char) -> Result<String, Error> {
        let (line, mut value) = (self.line, String::new());
        self.expression(&mut value)?;
        while !self.rest.is_empty() && !self.rest.starts_with(end) {
            value.push(self.character()?);
        }
        if ["<validate-", "<rate-limit", "<ip-filter", "<check-header"].iter().any(|check| value.contains(check)) {
            return Err((line, "a quote or a bracket is not closed here, so the value has taken in a policy".into()));
        }
        Ok(value)
    }

    /// Up to an end tag, or the end of the file.
    fn content(&mut self, parent: &mut Element, depth: usize) -> Result<(), Error> {
        while !self.rest.is_empty() && !self.rest.starts_with("</") {
            if self.skips("<!--") {
                self.take_through("-->")?;
            } else if self.skips("<?") {
                self.take_through("?>")?;
            } else if self.skips("<![CDATA[") {
                parent.text += self.take_through("]]>")?;
            } else if self.skips("<") {
                parent.children.push(self.element(depth + 1)?);
            } else {
                parent.text += &self.value('<')?;
            }
        }
        parent.text = parent.text.trim().to_owned();
        Ok(())
    }

    fn element(&mut self, depth: usize) -> Result<Element, Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("elements are nested more than {MAX_DEPTH} deep")));
        }
        let mut element = Element { line: self.line, name: self.name()?.into(), ..Element::default() };
        while !self.skips(">") {
            if self.skips("/>") {
                return Ok(element);
            }
            let (name, has_value) = (self.name()?, self.skips("="));
            self.take_while(char::is_whitespace);
            let quote = ['"', '\''].into_iter().find(|quote| has_value && self.skips(&quote.to_string()));
            let quote = quote.ok_or_else(|| self.error(&format!("{name} needs a value in quotes")))?;
            if element.attribute(name).is_some() {
                return Err(self.error(&format!("{name} is given twice")));
            }
            element.attributes.push((name.into(), self.value(quote)?));
            self.character()?;
            self.take_while(char::is_whitespace);
        }
        self.content(&mut element, depth)?;
        match self.skips("</") && self.name()? == element.name && self.skips(">") {
            true => Ok(element),
            false => Err(self.error(&format!("<{}> of line {} is not closed", element.name, element.line))),
        }
    }
}
