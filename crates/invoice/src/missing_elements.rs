//! Naming the element that a file lacks. The validator only says that the next one is out of place.

use roxmltree::{Document, Node};

/// The first element that the schema demands in `parent` and that is not there, or its alternatives.
pub(crate) fn first_missing(schema: &Document<'_>, parent: Node<'_, '_>) -> Option<String> {
    let root = schema.root_element();
    let mut path: Vec<&str> = parent.ancestors().filter(Node::is_element).map(|one| one.tag_name().name()).collect();
    let mut content = root;
    while let Some(name) = path.pop() {
        content = type_of(root, *declarations(content).iter().find(|one| one.attribute("name") == Some(name))?)?;
    }
    let present: Vec<&str> = parent.children().filter(Node::is_element).map(|child| child.tag_name().name()).collect();
    particles(content).find_map(|particle| missing(particle, &present))
}

fn kind<'i>(node: Node<'_, 'i>) -> &'i str {
    node.tag_name().name()
}

fn particles<'a, 'i>(group: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    group.children().filter(|child| matches!(kind(*child), "element" | "sequence" | "choice"))
}

/// The elements that a type or a group declares at its own level.
fn declarations<'a, 'i>(group: Node<'a, 'i>) -> Vec<Node<'a, 'i>> {
    particles(group).flat_map(|one| if kind(one) == "element" { vec![one] } else { declarations(one) }).collect()
}

fn type_of<'a, 'i>(root: Node<'a, 'i>, element: Node<'a, 'i>) -> Option<Node<'a, 'i>> {
    let named = |name: &str| {
        root.children().find(|one| kind(*one) == "complexType" && one.attribute("name") == name.rsplit(':').next())
    };
    let child = |parent: Node<'a, 'i>, name: &str| parent.children().find(|one| kind(*one) == name);
    let own = child(element, "complexType").or_else(|| named(element.attribute("type")?))?;
    match child(own, "complexContent") {
        Some(content) => named(child(content, "extension")?.attribute("base")?),
        None => Some(own),
    }
}

fn missing(particle: Node<'_, '_>, present: &[&str]) -> Option<String> {
    let is_used = |particle: Node<'_, '_>| {
        let own = if kind(particle) == "element" { vec![particle] } else { declarations(particle) };
        own.iter().any(|element| element.attribute("name").is_some_and(|name| present.contains(&name)))
    };
    match (kind(particle), is_used(particle)) {
        (_, false) if particle.attribute("minOccurs") == Some("0") => None,
        ("element", false) => particle.attribute("name").map(str::to_owned),
        ("element", true) => None,
        ("choice", true) => missing(particles(particle).find(|branch| is_used(*branch))?, present),
        ("choice", false) => {
            let alternatives: Option<Vec<String>> =
                particles(particle).map(|branch| missing(branch, present)).collect();
            Some(alternatives?.join(" | "))
        }
        _ => particles(particle).find_map(|part| missing(part, present)),
    }
}
