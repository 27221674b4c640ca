//! The lines of an invoice, and those of the order that an advance is for.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::spec::*;
use super::*;

records! {
    /// A line has `net_price` or `gross_price`, or else only its value.
    Line {
        /// By default, its place in the list.
        number: Option<Decimal> = "NrWierszaFa", ORDINAL.worked_out();
        /// Your own identifier of the line.
        id: Option<String> = "UU_ID", text(50);
        sale_date: Option<Date> = "P_6A", DATE;
        name: Option<String> = "P_7", LONG_TEXT;
        /// Your own code of the product.
        sku: Option<String> = "Indeks", text(50);
        gtin: Option<String> = "GTIN", text(20);
        pkwiu: Option<String> = "PKWiU", text(50);
        cn: Option<String> = "CN", text(50);
        pkob: Option<String> = "PKOB", text(50);
        unit: Option<String> = "P_8A", TEXT;
        /// 1 by default.
        quantity: Option<Decimal> = "P_8B", QUANTITY;
        net_price: Option<Decimal> = "P_9A", PRICE;
        gross_price: Option<Decimal> = "P_9B", PRICE;
        /// For the whole line. It is net or gross, as the price is.
        discount: Option<Decimal> = "P_10", PRICE;
        /// In place of `discount`.
        discount_percent: Option<Decimal> = "", PERCENT;
        net_value: Option<Decimal> = "P_11", AMOUNT;
        gross_value: Option<Decimal> = "P_11A", AMOUNT;
        /// If all lines of a rate give it, its VAT is their sum.
        vat: Option<Decimal> = "P_11Vat", AMOUNT;
        /// A line has none under OSS or a margin scheme.
        vat_rate: Option<VatRate> = "P_12", CODE;
        /// Another EU country's rate in percent, for a sale under OSS.
        oss_rate: Option<Decimal> = "P_12_XII", PERCENT;
        /// It is listed in annex 15 of the VAT act, so split payment applies above 15,000 PLN.
        annex_15: bool = "P_12_Zal_15", MARKER;
        /// The excise duty in the price.
        excise: Option<Decimal> = "KwotaAkcyzy", AMOUNT;
        gtu: Option<Gtu> = "GTU", CODE;
        procedure: Option<Procedure> = "Procedura", CODE;
        exchange_rate: Option<Decimal> = "KursWaluty", EXCHANGE_RATE;
        /// The row shows the state before a correction.
        before_correction: bool = "StanPrzed", MARKER;
    }

    Order {
        /// The value of the whole order, with VAT.
        gross: Option<Decimal> = "WartoscZamowienia", AMOUNT.worked_out();
        lines: Vec<OrderLine> = "ZamowienieWiersz", RECORD.up_to(MAX_LINES).required();
    }

    OrderLine {
        number: Option<Decimal> = "NrWierszaZam", ORDINAL.worked_out();
        id: Option<String> = "UU_IDZ", text(50);
        name: Option<String> = "P_7Z", LONG_TEXT;
        sku: Option<String> = "IndeksZ", text(50);
        gtin: Option<String> = "GTINZ", text(20);
        pkwiu: Option<String> = "PKWiUZ", text(50);
        cn: Option<String> = "CNZ", text(50);
        pkob: Option<String> = "PKOBZ", text(50);
        unit: Option<String> = "P_8AZ", TEXT;
        quantity: Option<Decimal> = "P_8BZ", QUANTITY;
        net_price: Option<Decimal> = "P_9AZ", PRICE;
        net_value: Option<Decimal> = "P_11NettoZ", AMOUNT;
        vat: Option<Decimal> = "P_11VatZ", AMOUNT;
        vat_rate: Option<VatRate> = "P_12Z", CODE;
        oss_rate: Option<Decimal> = "P_12Z_XII", PERCENT;
        annex_15: bool = "P_12Z_Zal_15", MARKER;
        gtu: Option<Gtu> = "GTUZ", CODE;
        procedure: Option<OrderProcedure> = "ProceduraZ", CODE;
        excise: Option<Decimal> = "KwotaAkcyzyZ", AMOUNT;
        before_correction: bool = "StanPrzedZ", MARKER;
    }
}

impl Line {
    /// The sum that it counts in. A line with no rate is taken to be under a margin scheme.
    pub(crate) fn sum_rate(&self) -> SumRate {
        match (self.oss_rate, self.vat_rate) {
            (Some(_), _) => SumRate::Oss,
            (None, Some(rate)) => rate.into(),
            (None, None) => SumRate::Margin,
        }
    }

    pub(crate) fn vat_percent(&self) -> Decimal {
        self.oss_rate.or(self.sum_rate().percent()).unwrap_or_default()
    }

    pub(crate) fn is_priced_gross(&self) -> bool {
        self.net_price.is_none() && (self.gross_price.is_some() || self.net_value.is_none())
    }

    /// Its gross value if it is priced gross, and else its net value.
    pub(crate) fn value(&self) -> Option<Decimal> {
        if self.is_priced_gross() { self.gross_value } else { self.net_value }
    }

    pub(crate) fn price(&self) -> Option<Decimal> {
        self.net_price.or(self.gross_price)
    }
}

macro_rules! same_fields {
    ($line:ident => $type:ident { $($own:tt)* }) => {
        $type {
            number: $line.number,
            id: $line.id,
            name: $line.name,
            sku: $line.sku,
            gtin: $line.gtin,
            pkwiu: $line.pkwiu,
            cn: $line.cn,
            pkob: $line.pkob,
            unit: $line.unit,
            quantity: $line.quantity,
            net_price: $line.net_price,
            net_value: $line.net_value,
            vat: $line.vat,
            vat_rate: $line.vat_rate,
            oss_rate: $line.oss_rate,
            annex_15: $line.annex_15,
            gtu: $line.gtu,
            excise: $line.excise,
            before_correction: $line.before_correction,
            $($own)*
        }
    };
}

impl From<OrderLine> for Line {
    fn from(line: OrderLine) -> Self {
        let procedure = line.procedure.and_then(|own| Procedure::with_word(own.code().word));
        same_fields!(line => Self { procedure, ..Self::default() })
    }
}

impl From<Line> for OrderLine {
    fn from(line: Line) -> Self {
        let procedure = line.procedure.and_then(|own| OrderProcedure::with_word(own.code().word));
        same_fields!(line => Self { procedure })
    }
}
