//! The closed lists of words that the OpenAPI document shows as enums.

use sluza_domain::sync::{ArchivedType, Role};
use sluza_domain::tenants::Action;
use sluza_domain::{Mode, State};
use sluza_render::Languages;
use strum::{VariantArray, VariantNames};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::{Language, Target};

macro_rules! choices {
    ($($name:ident: $words:expr;)*) => {$(
        pub struct $name;

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let words = $words.iter().map(|word| <&str>::from(*word));
                ObjectBuilder::new().schema_type(Type::String).enum_values(Some(words)).into()
            }
        }

        impl ToSchema for $name {}
    )*};
}

choices! {
    InvoiceState: <State as VariantNames>::VARIANTS;
    SendMode: <Mode as VariantNames>::VARIANTS;
    ArchiveRole: <Role as VariantNames>::VARIANTS;
    ArchiveType: ArchivedType::VARIANTS;
    AuditAction: Action::VARIANTS;
    ConversionTarget: <Target as VariantNames>::VARIANTS;
    PdfLanguages: <Languages as VariantNames>::VARIANTS;
    ReportLanguage: <Language as VariantNames>::VARIANTS;
}
