//! An attachment: structured data, such as meter readings.

use super::spec::*;
use super::*;

records! {
    AttachmentBlock {
        title: Option<String> = "ZNaglowek", LONG_TEXT;
        properties: Vec<BlockProperty> = "MetaDane", RECORD.up_to(1_000).required();
        paragraphs: Vec<String> = "Tekst/Akapit", LONG_TEXT.up_to(10);
        tables: Vec<Table> = "Tabela", RECORD.up_to(1_000);
    }

    BlockProperty {
        key: Option<String> = "ZKlucz", TEXT.required();
        value: Option<String> = "ZWartosc", TEXT.required();
    }

    Table {
        properties: Vec<TableProperty> = "TMetaDane", RECORD.up_to(1_000);
        description: Option<String> = "Opis", LONG_TEXT;
        columns: Vec<Column> = "TNaglowek/Kol", RECORD.up_to(20).required();
        rows: Vec<Row> = "Wiersz", RECORD.up_to(1_000).required();
        /// The cells of the last row.
        summary: Vec<String> = "Suma/SKom", CELL.up_to(20);
    }

    TableProperty {
        key: Option<String> = "TKlucz", TEXT.required();
        value: Option<String> = "TWartosc", TEXT.required();
    }

    Column {
        r#type: Option<ColumnType> = "@Typ", CODE.required();
        name: Option<String> = "NKom", CELL.required();
    }

    Row {
        cells: Vec<String> = "WKom", CELL.up_to(20).required();
    }
}
