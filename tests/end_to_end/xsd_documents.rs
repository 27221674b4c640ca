//! Documents generated from an XSD, which between them use each of its elements and codes.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use roxmltree::{Document, Node};

use crate::reference::{files_in, reference};

struct Generator<'a> {
    /// The form's schema first.
    schemas: &'a [Document<'a>],
    rng: StdRng,
    /// The paths of elements, and each type's codes, that no document has yet.
    unused: BTreeSet<String>,
    turns: BTreeMap<String, usize>,
}

fn kind<'i>(node: Node<'_, 'i>) -> &'i str {
    node.tag_name().name()
}

fn child<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    node.children().find(|child| kind(*child) == name)
}

fn particles<'a>(node: Node<'a, 'a>) -> Vec<Node<'a, 'a>> {
    node.children().filter(|child| matches!(kind(*child), "element" | "sequence" | "choice")).collect()
}

impl<'a> Generator<'a> {
    fn named(&self, name: &str) -> Option<Node<'a, 'a>> {
        let (prefix, name) = name.split_once(':')?;
        let schemas = self.schemas.iter().skip(usize::from(prefix == "etd"));
        let mut types = schemas.flat_map(|schema| schema.root_element().children());
        types.find(|node| prefix != "xsd" && kind(*node).ends_with("Type") && node.attribute("name") == Some(name))
    }

    fn type_of(&self, element: Node<'a, 'a>) -> Option<Node<'a, 'a>> {
        let own = child(element, "complexType").or(child(element, "simpleType"));
        let own = own.or_else(|| self.named(element.attribute("type")?))?;
        match child(own, "complexContent") {
            Some(content) => self.named(child(content, "extension")?.attribute("base")?),
            None => Some(own),
        }
    }

    fn list_paths(&mut self, node: Node<'a, 'a>, path: &str) {
        if kind(node) != "element" {
            return particles(node).into_iter().for_each(|particle| self.list_paths(particle, path));
        }
        let path = format!("{path}/{}", node.attribute("name").unwrap());
        self.type_of(node).into_iter().for_each(|own| self.list_paths(own, &path));
        self.unused.insert(path);
    }

    /// A type's codes are given in turn. A short list is gone through for each element that has it.
    fn value(&mut self, own: Option<Node<'a, 'a>>, name: &str, path: &str) -> String {
        let restriction = own.and_then(|own| child(own, "restriction"));
        let facets = restriction.iter().flat_map(|restriction| restriction.children());
        let codes: Vec<&str> =
            facets.filter(|one| kind(*one) == "enumeration").filter_map(|one| one.attribute("value")).collect();
        if !codes.is_empty() {
            let key = if codes.len() > 25 { name } else { path };
            if !self.turns.contains_key(key) {
                self.unused.extend(codes.iter().map(|code| format!("{key}={code}")));
            }
            let turn = self.turns.entry(key.to_owned()).and_modify(|turn| *turn += 1).or_default();
            let code = codes[*turn % codes.len()];
            self.unused.remove(&format!("{key}={code}"));
            return code.to_owned();
        }
        let serial = self.rng.random_range(100..1000);
        let base = restriction.and_then(|own| own.attribute("base")).unwrap_or_default();
        let key = [path.rsplit('/').next().unwrap(), name, base].map(|one| one.rsplit(':').next().unwrap());
        let known = key.iter().find_map(|key| {
            Some(match *key {
                "LinkDoPlatnosci" => "https://pay.example.com/a?b=1&amp;IPKSeF=001abcDEF1234".into(),
                "IPKSeF" => "001abcDEF1234".into(),
                "BDO" | "TGLN" | "TNumerTelefonu" | "TNrVatUE" | "TNrREGON" => format!("123456{serial}"),
                "TNrNIP" | "TNrKRS" => format!("5265877{serial}"),
                "TNIPIdWew" => "5265877635-12345".into(),
                "TNumerKSeF" => format!("5265877635-20261102-0100001AF{serial}-AF"),
                "TNrRB" => format!("PL61 1090 1014 {serial}"),
                "SWIFT_Type" => "WBKPPLPP".into(),
                "TAdresEmail" => format!("a{serial}@example.com"),
                "TKwotowy" => {
                    [format!("-{serial}.5"), format!("{serial}"), "9999999999999999.99".into()][serial % 3].clone()
                }
                "TKwotowy2" => format!("{serial}.12345670"),
                "TIlosci" => format!("{serial}.250"),
                "TProcentowy" => "12.500001".into(),
                "TNaturalny" | "integer" => serial.to_string(),
                "TData" | "TDataT" | "TDataU" => format!("2026-03-{:02}", 1 + serial % 28),
                "TDataCzas" => ["2026-03-01T10:00:00Z", "2026-03-01T10:00:00.1234567+01:00", "2026-03-01T10:00:00"]
                    [serial % 3]
                    .into(),
                "TTekstowy" => format!(" Dwa  wiersze&#13;\n{serial} "),
                "TZnakowy2" if serial % 4 == 0 => String::new(),
                _ => return None,
            })
        });
        known.unwrap_or_else(|| format!("Żó&amp;&lt;\"{serial}"))
    }

    fn write(&mut self, node: Node<'a, 'a>, path: &str, xml: &mut String) {
        let is_left_out = node.attribute("minOccurs") == Some("0") && self.rng.random_bool(0.2);
        let repeats = node.attribute("maxOccurs").is_some_and(|most| most != "1") && self.rng.random_bool(0.5);
        for _ in 0..if is_left_out { 0 } else { 1 + usize::from(repeats) } {
            match (kind(node), particles(node)) {
                ("element", _) => self.write_element(node, path, xml),
                ("choice", branches) => {
                    let branch = branches[self.rng.random_range(0..branches.len())];
                    self.write(branch, path, xml);
                }
                (_, parts) => parts.into_iter().for_each(|part| self.write(part, path, xml)),
            }
        }
    }

    fn write_element(&mut self, element: Node<'a, 'a>, path: &str, xml: &mut String) {
        let name = element.attribute("name").unwrap();
        let path = format!("{path}/{name}");
        self.unused.remove(&path);
        let own = self.type_of(element);
        let extension = own.and_then(|own| child(child(own, "simpleContent")?, "extension"));
        *xml += &format!("<{name}");
        if name == "Faktura" {
            *xml += &format!(" xmlns=\"{}\"", self.schemas[0].root_element().attribute("targetNamespace").unwrap());
        }
        for attribute in extension.or(own).iter().flat_map(|one| one.children()).filter(|one| kind(*one) == "attribute")
        {
            let value = attribute.attribute("fixed").map(str::to_owned);
            let value = value.unwrap_or_else(|| self.value(self.type_of(attribute), "", &format!("{path}/@")));
            *xml += &format!(" {}=\"{value}\"", attribute.attribute("name").unwrap());
        }
        *xml += ">";
        match (element.attribute("fixed"), extension.and_then(|one| one.attribute("base")), own) {
            (Some(fixed), ..) => *xml += fixed,
            (_, Some(base), _) => *xml += &self.value(self.named(base), base, &path),
            (.., Some(own)) if kind(own) == "complexType" => self.write(own, &path, xml),
            _ => *xml += &self.value(own, element.attribute("type").unwrap_or_default(), &path),
        }
        *xml += &format!("</{name}>");
    }
}

/// `form` is a folder of the ministry's schemas.
pub(crate) fn covering(form: &str) -> Vec<String> {
    let own = files_in(&reference(&format!("schemas/{form}"))).into_iter().filter(|file| file.is_file());
    let texts: Vec<String> = own
        .chain(files_in(&reference("schemas/FA/bazowe")))
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect();
    let schemas: Vec<Document<'_>> = texts.iter().map(|text| Document::parse(text).unwrap()).collect();
    let root = child(schemas[0].root_element(), "element").unwrap();
    let mut generator = Generator {
        schemas: &schemas,
        rng: StdRng::seed_from_u64(19),
        unused: BTreeSet::new(),
        turns: BTreeMap::new(),
    };
    generator.list_paths(root, "");
    let mut documents = Vec::new();
    while !generator.unused.is_empty() {
        assert!(documents.len() < 500, "never generated: {:?}", generator.unused);
        let mut xml = String::new();
        generator.write(root, "", &mut xml);
        documents.push(xml);
    }
    documents
}
