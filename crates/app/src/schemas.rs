//! Downloading the ministry's schemas.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use sluza_invoice::{Form, SchemaFile};
use sluza_ksef::{Client, HttpTransport};
use url::Url;

const MAX_FILES: usize = 50;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct SchemaFetchError {
    /// A URL, or the folder.
    place: String,
    cause: String,
}

fn failed(place: impl ToString, cause: impl ToString) -> SchemaFetchError {
    SchemaFetchError { place: place.to_string(), cause: cause.to_string() }
}

/// Downloads each form's schema and all that it imports, and returns the number of files. `mirror`
/// takes the place of the ministry's host. Nothing is written unless all of them arrive.
pub async fn fetch_schemas(folder: &Path, mirror: Option<&Url>) -> Result<usize, SchemaFetchError> {
    let host = mirror.cloned().unwrap_or_else(schema_host);
    let transport = HttpTransport::new(Client::is_loopback(&host)).map_err(|error| failed(&host, error))?;
    let client = Client::new(host.clone(), Arc::new(transport)).map_err(|error| failed(&host, error))?;
    fetch_with(&client, &host, folder).await
}

/// The ministry's repository of forms.
pub fn schema_host() -> Url {
    Form::Fa3.spec().schema_url.and_then(|url| url.parse().ok()).expect("FA(3) has a published schema")
}

pub(crate) async fn fetch_with(client: &Client, host: &Url, folder: &Path) -> Result<usize, SchemaFetchError> {
    let published = |form: Form| Some((form.spec().schema_url?.parse().ok()?, format!("{}.xsd", <&str>::from(form))));
    let mut wanted: VecDeque<(Url, String)> = Form::ALL.into_iter().filter_map(published).collect();
    let mut files = BTreeMap::new();
    while let Some((url, name)) = wanted.pop_front() {
        if files.contains_key(&name) {
            continue;
        }
        if files.len() >= MAX_FILES {
            return Err(failed(host, format!("the schemas import more than {MAX_FILES} files")));
        }
        // Imports name http:// addresses. Only the path is used, so everything comes from one host, over TLS.
        let mut source = host.clone();
        source.set_path(url.path());
        let bytes = client.download(&source).await.map_err(|failure| failed(&source, failure))?;
        for import in SchemaFile::read(&bytes).map_err(|cause| failed(&source, cause))?.imports {
            let not_a_schema = || failed(&source, format!("it imports {import}, which is not a schema"));
            wanted.push_back(imported(&url, &import).ok_or_else(not_a_schema)?);
        }
        files.insert(name, bytes.to_vec());
    }
    write(folder, &files).map_err(|error| failed(folder.display(), error))?;
    Ok(files.len())
}

/// The address and the file name of an import.
fn imported(base: &Url, import: &str) -> Option<(Url, String)> {
    let url = base.join(import).ok()?;
    let name =
        url.path_segments()?.next_back().filter(|name| name.ends_with(".xsd") && !name.contains(':'))?.to_owned();
    Some((url, name))
}

fn write(folder: &Path, files: &BTreeMap<String, Vec<u8>>) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    // Imports are written first, so that a reader never finds one missing.
    let (forms, imports): (Vec<_>, Vec<_>) =
        files.iter().partition(|(name, _)| name.trim_end_matches(".xsd").parse::<Form>().is_ok());
    for (name, bytes) in imports.into_iter().chain(forms) {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        file.persist(folder.join(name))?;
    }
    Ok(())
}
