//! Internal to Sluza. Shows an invoice or a UPO to people.
//!
//! `view` turns the model into a [`Sheet`], in which every value has its label. The PDF, the HTML and the text only
//! lay that out, so they always say the same.

mod html;
mod labels;
mod logo;
mod pdf;
mod report;
mod sheet;
mod text;
mod view;

pub use labels::Languages;
pub use logo::{InvalidLogo, Logo};
pub use sheet::Sheet;
pub use view::Circumstances;
