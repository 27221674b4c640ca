//! Validation against the ministry's XSDs, which the user supplies. Nothing outside their folder is ever read.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use roxmltree::{Document, Node};
use walkdir::WalkDir;
use xsd_schema::validation::{
    CollectingValidationSink, SchemaValidator, ValidationError, ValidationFlags, drive_quick_xml,
};
use xsd_schema::{
    ResolverConfig, SchemaError, SchemaLoader, SchemaResolver, SchemaResult, SchemaSet, SchemaSetBuilder, XsdVersion,
};

use crate::finding::{FileProblem, quote};
use crate::{Finding, Form, xml};

/// The validator interns every name that it meets, so a compiled schema is replaced after this much input.
const BYTES_BEFORE_RECOMPILING: usize = 100_000_000;

#[derive(Debug, thiserror::Error)]
#[error("the schema {}: {cause}", .file.display())]
pub struct SchemasError {
    file: PathBuf,
    cause: String,
}

#[derive(Debug)]
pub struct SchemaFile {
    text: String,
    namespace: String,
    /// The `schemaLocation` of each import and include.
    pub imports: Vec<String>,
}

impl SchemaFile {
    /// The error says why the bytes are not a schema.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let text = crate::text::decode(bytes).map_err(|_| "it is not in the encoding that it declares")?.text;
        let document =
            Document::parse_with_options(&text, roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() });
        let document = document.map_err(|error| error.to_string())?;
        let root = Some(document.root_element())
            .filter(|root| root.tag_name().name() == "schema")
            .ok_or("it is not an XML schema")?;
        Ok(Self {
            namespace: root.attribute("targetNamespace").unwrap_or_default().to_owned(),
            imports: root.children().filter_map(|child| child.attribute("schemaLocation")).map(str::to_owned).collect(),
            text: text.to_string(),
        })
    }
}

/// Forms are found by namespace, and imports by file name. Clones share the files.
#[derive(Clone, Debug, Default)]
pub struct Schemas(Arc<Files>);

#[derive(Debug, Default)]
struct Files {
    by_name: BTreeMap<String, Arc<SchemaFile>>,
    by_form: BTreeMap<Form, Arc<SchemaFile>>,
}

fn file_name(location: &str) -> &str {
    location.rsplit(['/', '\\']).next().unwrap_or(location)
}

impl SchemaLoader for Schemas {
    fn load(&self, location: &str) -> SchemaResult<String> {
        let file = self
            .0
            .by_name
            .get(file_name(location))
            .ok_or_else(|| SchemaError::resolution(format!("{location} is missing")))?;
        Ok(file.text.clone())
    }

    fn can_load(&self, _: &str) -> bool {
        true
    }
}

self_cell::self_cell!(
    /// Making a validator compiles every content model, which costs more than checking an invoice.
    struct Validating {
        owner: SchemaSet,
        #[not_covariant]
        dependent: SchemaValidator,
    }
);

struct Compiled {
    source: Weak<Files>,
    validating: Validating,
    bytes_seen: usize,
}

thread_local! {
    /// A compiled schema cannot be shared between threads.
    static COMPILED: RefCell<BTreeMap<Form, Compiled>> = RefCell::default();
}

impl Schemas {
    /// Reads every `.xsd` below `folder`. A folder that does not exist has none.
    pub fn load(folder: &Path) -> Result<Self, SchemasError> {
        let (mut files, mut places) = (Files::default(), std::collections::VecDeque::new());
        let is_schema =
            |path: &PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xsd"));
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_map(Result::ok);
        for path in entries
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path().to_owned())
            .filter(is_schema)
        {
            let file =
                std::fs::read(&path).map_err(|error| error.to_string()).and_then(|bytes| SchemaFile::read(&bytes));
            let file = Arc::new(file.map_err(|cause| SchemasError { file: path.clone(), cause })?);
            files.by_name.insert(file_name(&path.to_string_lossy()).to_owned(), file.clone());
            files.by_form.extend(Form::with_namespace(&file.namespace).map(|form| (form, file.clone())));
            // Forms come last, so that a missing import is named before it makes compiling fail.
            if Form::with_namespace(&file.namespace).is_some() {
                places.push_back((path, file))
            } else {
                places.push_front((path, file))
            }
        }
        let schemas = Self(Arc::new(files));
        for (path, file) in places {
            let fail = |cause: String| SchemasError { file: path.clone(), cause };
            if let Some(missing) =
                file.imports.iter().map(|import| file_name(import)).find(|name| !schemas.0.by_name.contains_key(*name))
            {
                return Err(fail(format!("it needs {missing}, which is not in {}", folder.display())));
            }
            // A broken schema of the main form is a mistake in the settings, not in each invoice.
            if file.namespace == Form::Fa3.spec().namespace {
                schemas.compile(&file).map_err(|error| fail(error.to_string()))?;
            }
        }
        Ok(schemas)
    }

    pub fn covers(&self, form: Form) -> bool {
        self.0.by_form.contains_key(&form)
    }

    /// Up to `most` violations. A form that has no schema here has none.
    pub(crate) fn validate(&self, form: Form, document: &Document<'_>, most: usize) -> Vec<Finding> {
        let Some(schema) = self.0.by_form.get(&form) else { return Vec::new() };
        let text = document.input_text();
        COMPILED.with_borrow_mut(|cache| {
            let is_usable = |compiled: &Compiled| {
                compiled.source.as_ptr() == Arc::as_ptr(&self.0) && compiled.bytes_seen < BYTES_BEFORE_RECOMPILING
            };
            let compiled = match cache.remove(&form).filter(is_usable).map_or_else(|| self.compile(schema), Ok) {
                Ok(compiled) => cache.entry(form).or_insert(compiled),
                Err(error) => {
                    return vec![Finding::new(FileProblem::SchemaUnusable {
                        form: form.spec().system_code.into(),
                        cause: quote(error.to_string()),
                    })];
                }
            };
            compiled.bytes_seen += text.len();

            let (mut errors, mut warnings) = (Vec::new(), Vec::new());
            let unreadable = compiled.validating.with_dependent(|set, validator| {
                let mut run =
                    validator.start_run(CollectingValidationSink { errors: &mut errors, warnings: &mut warnings });
                drive_quick_xml(text.as_bytes(), &mut run, set).err()
            });
            // A misplaced element is reported on its parent, and then as undeclared on itself. The
            // first has the cause and the second the place.
            let mut errors = errors.iter().peekable();
            let violations = std::iter::from_fn(|| {
                let cause = errors.next()?;
                let place = errors.next_if(|next| next.constraint == "cvc-elt.1").unwrap_or(cause);
                Some(name_missing(cause, document, &schema.text).unwrap_or_else(|| describe(cause, place, document)))
            });
            // One missing element can put all that follow it out of place.
            let mut violations: Vec<Finding> = violations.take(most).collect();
            violations.dedup();
            violations
                .into_iter()
                .chain(unreadable.map(|error| {
                    Finding::new(FileProblem::Malformed { cause: quote(error.to_string()), excerpt: String::new() })
                }))
                .collect()
        })
    }

    fn compile(&self, schema: &SchemaFile) -> SchemaResult<Compiled> {
        // This lets imports by http:// address reach the loader, which looks only in the folder.
        let config = ResolverConfig { allow_network: true, ..ResolverConfig::default() };
        let resolver = SchemaResolver::with_config_and_loader(config, Box::new(self.clone()));
        let compiled = SchemaSetBuilder::with_resolver(resolver, XsdVersion::V1_0)
            .add_source(&schema.text, "form.xsd")?
            .compile()?;
        let validating =
            Validating::new(compiled.into_schema_set(), |set| SchemaValidator::new(set, ValidationFlags::empty()));
        Ok(Compiled { source: Arc::downgrade(&self.0), validating, bytes_seen: 0 })
    }
}

fn element_of<'a, 'i>(error: &ValidationError, document: &'a Document<'i>) -> Node<'a, 'i> {
    let mut element = document.root();
    for step in error.instance_path().into_iter().flat_map(|path| path.steps()) {
        let mut namesakes = element.children().filter(|child| child.tag_name().name() == step.name().local_name());
        element = step.position().and_then(|position| namesakes.nth(position.checked_sub(1)?)).unwrap_or(element);
    }
    if element.is_root() { document.root_element() } else { element }
}

fn name_missing(cause: &ValidationError, document: &Document<'_>, schema: &str) -> Option<Finding> {
    let parent = cause.constraint.starts_with("cvc-complex-type.2.4").then(|| element_of(cause, document))?;
    let missing = crate::missing_elements::first_missing(&Document::parse(schema).ok()?, parent)?;
    let problem = FileProblem::MissingChild { parent: quote(parent.tag_name().name()), missing };
    Some(Finding::new(problem).on_line(xml::line_of(parent)))
}

/// Names the element, its line and its value, which the validator's own words leave out.
fn describe(cause: &ValidationError, place: &ValidationError, document: &Document<'_>) -> Finding {
    let element = element_of(place, document);
    let is_leaf = !element.children().any(|child| Node::is_element(&child));
    let value = is_leaf.then(|| quote(format!("{:.80}", xml::token(element))));
    let namespace = element.tag_name().namespace().unwrap_or_default();
    let words = cause.message.replace(&format!("Q{{{namespace}}}"), "").replace(&format!("{{{namespace}}}"), "");
    Finding::new(FileProblem::SchemaViolation { element: quote(element.tag_name().name()), value, cause: quote(words) })
        .on_line(xml::line_of(element))
}
