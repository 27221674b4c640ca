//! Turning the policies of Azure API Management into settings. Whatever is not carried over is reported.

mod assembly;
mod choose;
mod expression;
mod markup;
mod meaning;
mod rate_limit;
mod scope;
mod validate_jwt;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use url::Url;

use self::assembly::Table;
use self::markup::Element;
use self::meaning::Variables;
use self::scope::{Reading, Scope};
use crate::Settings;
use crate::metrics::Metrics;
use crate::policy::Policy;

/// APIM itself takes no policy over 256 kB.
pub const MAX_FILE_BYTES: usize = 512 << 10;

pub struct PolicyFile {
    pub name: String,
    pub text: String,
    /// The API's path, which is taken off before forwarding. Without it, the file applies to every request.
    pub path: Option<String>,
}

#[derive(Default)]
pub struct Options {
    pub named_values: BTreeMap<String, String>,
    pub listen: Option<String>,
    /// For policies that set no backend.
    pub upstream: Option<Url>,
}

pub struct Remark {
    pub file: String,
    pub line: usize,
    pub text: String,
}

#[derive(Default)]
pub struct Imported {
    /// TOML.
    pub settings: String,
    /// What is not carried over.
    pub problems: Vec<Remark>,
    /// What is carried over, and still worth a look.
    pub notes: Vec<Remark>,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{}:{}: {}", self.file, self.line, self.text).replace(char::is_control, " "))
    }
}

impl PolicyFile {
    fn remark(&self, (line, text): (usize, String)) -> Remark {
        Remark { file: self.name.clone(), line, text }
    }
}

/// What the files so far make of some requests.
#[derive(Clone, Default)]
struct Outer {
    scope: Scope,
    variables: Variables,
    /// Of the last file.
    path: Option<String>,
}

/// The outer scopes' policies always apply here, and before a file's own. Only its `cors` may come first.
fn check_bases(root: &Element, outer: &mut Scope) -> Vec<(usize, String)> {
    let mut problems = Vec::new();
    let edits_replies =
        !(outer.route.set_response_headers.is_empty() && outer.route.remove_response_headers.is_empty());
    let applies = [("inbound", *outer != Scope::default()), ("outbound", edits_replies)];
    for section in root.children.iter().filter(|section| applies.contains(&(&section.name, true))) {
        let Some(place) = section.children.iter().position(|policy| policy.name == "base") else {
            problems.push((section.line, "it has no <base />, and would still get the outer policies".into()));
            continue;
        };
        for policy in &section.children[..place] {
            match policy.name.as_str() {
                "cors" => outer.route.cors = None,
                name => problems.push((policy.line, format!("<{name}> would come after <base />, and not before"))),
            }
        }
    }
    problems
}

impl Imported {
    fn add_file(&mut self, file: &PolicyFile, options: &Options, outer: &mut Outer) {
        let ((scope, problems, notes), variables) = (Default::default(), outer.variables.clone());
        let mut reading = Reading { named_values: &options.named_values, scope, variables, problems, notes };
        let too_large = || (1, format!("the file is over {MAX_FILE_BYTES} bytes"));
        match (file.text.len() <= MAX_FILE_BYTES).then_some(&*file.text).ok_or_else(too_large).and_then(markup::parse) {
            Ok(root) => {
                reading.problems = check_bases(&root, &mut outer.scope);
                reading.read_file(&root);
            }
            Err(problem) => {
                reading.problems.push(problem);
                // It may well demand a token.
                reading.scope.authorities = Some(Vec::new());
            }
        }
        let was_either = outer.scope.is_either_limit || reading.scope.is_either_limit;
        reading.problems.extend(outer.scope.add(reading.scope, outer.path == file.path).err().map(|why| (1, why)));
        if outer.scope.is_either_limit && !was_either {
            reading
                .notes
                .push((1, "a call counts for its customer if it has one, and only otherwise for its identity".into()));
        }
        (outer.variables, outer.path) = (reading.variables, file.path.clone());
        reading.problems.sort();
        self.problems.extend(reading.problems.into_iter().map(|problem| file.remark(problem)));
        self.notes.extend(reading.notes.into_iter().map(|note| file.remark(note)));
    }
}

/// Whether the gateway would start with this, given a backend.
fn check(table: &Table) -> Result<(), String> {
    let text = toml::to_string(table).map_err(|error| error.to_string())?;
    let settings: Settings = toml::from_str(&text).map_err(|error| error.message().to_owned())?;
    let settings = Settings { upstream: "http://localhost".parse().ok(), ..settings };
    Policy::new(settings, None, &Arc::new(Metrics::new())).map(drop).map_err(|error| error.0)
}

/// Files without a path apply in their order, as APIM's outer scopes do, and then each one with a path.
pub fn import(files: &[PolicyFile], options: &Options) -> Imported {
    let (mut imported, mut shared, mut table) = (Imported::default(), Outer::default(), Table::default());
    files.iter().filter(|file| file.path.is_none()).for_each(|file| imported.add_file(file, options, &mut shared));
    let mut routes: BTreeMap<&str, (&PolicyFile, Outer)> = BTreeMap::new();
    for (file, path) in files.iter().filter_map(|file| Some((file, file.path.as_deref()?))) {
        imported.add_file(file, options, &mut routes.entry(path).or_insert_with(|| (file, shared.clone())).1);
    }
    if let Some(last) = files.last().filter(|_| routes.is_empty()) {
        routes.insert("/", (last, shared));
    }
    let without_backend = routes.values().filter(|(_, own)| own.scope.route.upstream.is_none()).count();
    for (path, (file, Outer { mut scope, .. })) in routes {
        if without_backend > 1 && scope.route.upstream.is_none() && options.upstream.is_some() {
            let note = "it shares --upstream with other APIs, whose callers can reach the same paths there";
            imported.notes.push(file.remark((1, note.into())));
        }
        scope.route.upstream = scope.route.upstream.or(options.upstream.clone());
        if scope.route.upstream.is_none() {
            imported.notes.push(
                file.remark((1, "it sets no backend, so add `upstream` to its route, or give --upstream".into())),
            );
        }
        if scope.authorities.is_none() {
            imported.notes.push(file.remark((1, "it demands no token. The gateway knows no subscription keys".into())));
        }
        imported.problems.extend(table.add_route(path, scope).into_iter().map(|why| file.remark((1, why))));
    }
    table.listen.clone_from(&options.listen);
    if let Some((file, why)) =
        files.last().filter(|_| imported.problems.is_empty()).and_then(|file| Some((file, check(&table).err()?)))
    {
        imported.problems.push(file.remark((1, why)));
    }
    let warnings: String = imported.problems.iter().map(|problem| format!("# NOT CARRIED OVER: {problem}\n")).collect();
    imported.settings =
        warnings + &toml::to_string(&BTreeMap::from([("gateway", table)])).expect("settings are plain data");
    imported
}
