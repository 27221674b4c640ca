//! Writing FA(3). Elements come in the schema's order.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use quick_xml::escape::partial_escape;
use rust_decimal::Decimal;
use sluza_invoice::{Amount, Nip, is_discouraged};

use crate::buyer::{Buyer, Identity};
use crate::lines::Item;
use crate::objects::{Document, day_of};
use crate::tax::{Rate, Untaxed};
use crate::{Original, Seller};

/// 2025-09-01. The schema takes no earlier time of making.
const EARLIEST_MAKING: i64 = 1_756_684_800;

pub(crate) struct Fa3<'a> {
    pub(crate) nip: &'a Nip,
    pub(crate) seller: &'a Seller,
    pub(crate) buyer: &'a Buyer,
    pub(crate) document: &'a Document,
    pub(crate) number: &'a str,
    /// Makes it a correction, in which every amount changes its sign.
    pub(crate) original: Option<&'a Original>,
    pub(crate) currency: String,
    pub(crate) decimals: u32,
    pub(crate) items: Vec<Item>,
    pub(crate) exemption_basis: Option<&'a str>,
    pub(crate) balance: i64,
}

/// An element around markup, or around a value of our own making.
fn element(name: &str, content: impl Display) -> String {
    format!("<{name}>{content}</{name}>")
}

fn optional(name: &str, content: Option<impl Display>) -> String {
    content.map(|content| element(name, content)).unwrap_or_default()
}

/// Users' text on one line, without the characters that KSeF refuses, and cut to what the field takes.
fn text(typed: &str, max_chars: usize) -> String {
    let allowed = typed.replace(|c: char| c.is_control() || is_discouraged(c), " ");
    let line: String = allowed.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(max_chars).collect();
    partial_escape(line.trim_end()).into_owned()
}

fn flag(is_set: bool) -> u8 {
    if is_set { 1 } else { 2 }
}

impl Fa3<'_> {
    fn money(&self, units: i64) -> Decimal {
        let mut value = Decimal::new(if self.original.is_some() { -units } else { units }, self.decimals);
        value.rescale(2);
        value
    }

    pub(crate) fn to_xml(&self) -> String {
        let Self { document, items, .. } = self;
        let made_at = Timestamp::from_second(document.finalized_at().max(EARLIEST_MAKING)).unwrap_or_default();
        let header = format!(
            "<KodFormularza kodSystemowy=\"FA (3)\" wersjaSchemy=\"1-0E\">FA</KodFormularza>\
             <WariantFormularza>3</WariantFormularza>{}<SystemInfo>Sluza</SystemInfo>",
            element("DataWytworzeniaFa", made_at),
        );
        let (sale, is_dated_by_line) = self.sale_date();
        let body = [
            element("KodWaluty", text(&self.currency, 3)),
            element("P_1", document.issued_on()),
            element("P_2", text(self.number, 256)),
            sale,
            self.totals(),
            element("P_15", self.money(document.total)),
            element("Adnotacje", self.annotations()),
            self.kind(),
        ];
        let lines =
            items.iter().zip(1..).map(|(item, number)| element("FaWiersz", self.line(item, number, is_dated_by_line)));
        let due = document.due_date.map(|due| element("TerminPlatnosci", element("Termin", day_of(due))));
        let body = body.into_iter().chain(lines).chain([self.settlement(), optional("Platnosc", due)]);
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Faktura xmlns=\"http://crd.gov.pl/wzor/2025/06/25/13775/\">\n\
             {}\n{}\n{}\n<Fa>\n{}</Fa>\n</Faktura>\n",
            element("Naglowek", header),
            element("Podmiot1", self.seller()),
            element("Podmiot2", self.buyer()),
            body.filter(|part| !part.is_empty()).map(|part| part + "\n").collect::<String>(),
        )
    }

    fn has(&self, rate: Untaxed) -> bool {
        self.items.iter().any(|item| item.rate == Some(Rate::Untaxed(rate)))
    }

    fn seller(&self) -> String {
        let prefix = (self.has(Untaxed::EuService) || self.has(Untaxed::ZeroIntraEu)).then_some("PL");
        let identity = element("NIP", self.nip) + &element("Nazwa", text(&self.seller.name, 512));
        let address = element("KodKraju", "PL") + &element("AdresL1", text(&self.seller.address, 512));
        optional("PrefiksPodatnika", prefix) + &element("DaneIdentyfikacyjne", identity) + &element("Adres", address)
    }

    fn buyer(&self) -> String {
        let Buyer { identity, name, country, address, .. } = self.buyer;
        let country = optional("KodKraju", country.as_ref().map(|code| text(code, 2)));
        let identity = match identity {
            Identity::Nip(nip) => element("NIP", nip),
            Identity::EuVat(prefix, number) => element("KodUE", prefix) + &element("NrVatUE", number),
            Identity::Other(id) => country.clone() + &element("NrID", text(id, 50)),
            Identity::Consumer => element("BrakID", 1),
        };
        let lines = ["AdresL1", "AdresL2"].iter().zip(address).map(|(name, line)| element(name, text(line, 512)));
        let address = (!address.is_empty() && !country.is_empty()).then(|| country + &lines.collect::<String>());
        element("DaneIdentyfikacyjne", identity + &optional("Nazwa", name.as_ref().map(|name| text(name, 512))))
            + &optional("Adres", address)
            + "<JST>2</JST><GV>2</GV>"
    }

    /// The date or period that all lines share, and whether each line gives its own date instead.
    fn sale_date(&self) -> (String, bool) {
        let days = || self.items.iter().filter_map(|item| item.days);
        let (Some(first), Some(last)) = (days().map(|days| days.0).min(), days().map(|days| days.1).max()) else {
            return (String::new(), false);
        };
        if first == last {
            (optional("P_6", Some(first).filter(|day| *day != self.document.issued_on())), false)
        } else if days().all(|(first, last)| first == last) {
            (String::new(), true)
        } else {
            (element("OkresFa", element("P_6_Od", first) + &element("P_6_Do", last)), false)
        }
    }

    fn totals(&self) -> String {
        let mut by_rate: BTreeMap<Rate, Vec<&Item>> = BTreeMap::new();
        self.items
            .iter()
            .for_each(|item| item.rate.iter().for_each(|rate| by_rate.entry(*rate).or_default().push(item)));
        let total = |(rate, items): (Rate, Vec<&Item>)| {
            let field = match rate {
                Rate::Standard => "1",
                Rate::Reduced => "2",
                Rate::Lowest => "3",
                Rate::Untaxed(Untaxed::ZeroDomestic) => "6_1",
                Rate::Untaxed(Untaxed::ZeroIntraEu) => "6_2",
                Rate::Untaxed(Untaxed::ZeroExport) => "6_3",
                Rate::Untaxed(Untaxed::Exempt) => "7",
                Rate::Untaxed(Untaxed::Abroad) => "8",
                Rate::Untaxed(Untaxed::EuService) => "9",
                Rate::Untaxed(Untaxed::DomesticReverseCharge) => "10",
            };
            let net = element(&format!("P_13_{field}"), self.money(items.iter().map(|item| item.net).sum()));
            if rate.percent() == 0 {
                return net;
            }
            let in_pln =
                items.iter().map(|item| self.money(item.vat).saturating_mul(item.exchange_rate.unwrap_or_default()));
            let in_pln = Amount::rounded(in_pln.fold(Decimal::ZERO, Decimal::saturating_add));
            net + &element(&format!("P_14_{field}"), self.money(items.iter().map(|item| item.vat).sum()))
                + &optional(&format!("P_14_{field}W"), in_pln.filter(|_| self.currency != "PLN"))
        };
        by_rate.into_iter().map(total).collect()
    }

    fn annotations(&self) -> String {
        let is_reverse_charged = self.has(Untaxed::EuService)
            || self.has(Untaxed::DomesticReverseCharge)
            || self
                .items
                .iter()
                .any(|item| item.is_reverse_charged && item.rate == Some(Rate::Untaxed(Untaxed::Abroad)));
        let exemption = self.exemption_basis.map(|basis| element("P_19", 1) + &element("P_19A", text(basis, 256)));
        format!(
            "<P_16>2</P_16><P_17>2</P_17>{}<P_18A>2</P_18A>{}\
             <NoweSrodkiTransportu><P_22N>1</P_22N></NoweSrodkiTransportu>\
             <P_23>2</P_23><PMarzy><P_PMarzyN>1</P_PMarzyN></PMarzy>",
            element("P_18", flag(is_reverse_charged)),
            element("Zwolnienie", exemption.unwrap_or_else(|| element("P_19N", 1))),
        )
    }

    fn kind(&self) -> String {
        let Some(Original { invoice, ksef_number }) = self.original else { return element("RodzajFaktury", "VAT") };
        let reason = self.document.reason.as_deref().and_then(|reason| match reason {
            "duplicate" => Some("Podwójne obciążenie"),
            "fraudulent" => Some("Transakcja nieautoryzowana"),
            "order_change" => Some("Zmiana zamówienia"),
            "product_unsatisfactory" => Some("Reklamacja"),
            _ => None,
        });
        let memo = self.document.memo.as_deref().map(|memo| text(memo, 256)).filter(|memo| !memo.is_empty());
        let corrected = element("DataWystFaKorygowanej", invoice.issued_on())
            + &element("NrFaKorygowanej", text(invoice.number.as_deref().unwrap_or_default(), 256))
            + &element("NrKSeF", 1)
            + &element("NrKSeFFaKorygowanej", text(ksef_number, 50));
        element("RodzajFaktury", "KOR")
            + &optional("PrzyczynaKorekty", memo.as_deref().or(reason))
            + &element("DaneFaKorygowanej", corrected)
    }

    fn line(&self, item: &Item, number: usize, is_dated: bool) -> String {
        let price = (self.money(item.net + item.discount) / item.quantity).round_dp(8).normalize();
        let rate = item.rate.map(|rate| match rate {
            Rate::Untaxed(untaxed) => untaxed.to_string(),
            taxed => taxed.percent().to_string(),
        });
        [
            element("NrWierszaFa", number),
            optional("P_6A", item.days.filter(|_| is_dated).map(|(_, last)| last)),
            element("P_7", text(&item.description, 512)),
            element("P_8A", "szt."),
            element("P_8B", item.quantity.normalize()),
            element("P_9A", if price.scale() < 2 { format!("{price:.2}") } else { price.to_string() }),
            optional("P_10", (item.discount != 0).then(|| self.money(item.discount))),
            element("P_11", self.money(item.net)),
            optional("P_12", rate),
            optional("KursWaluty", item.exchange_rate.map(|rate| rate.round_dp(6).normalize())),
        ]
        .concat()
    }

    fn settlement(&self) -> String {
        if self.balance == 0 {
            return String::new();
        }
        let (entry, sum) =
            if self.balance > 0 { ("Obciazenia", "SumaObciazen") } else { ("Odliczenia", "SumaOdliczen") };
        let amount = self.money(self.balance.abs());
        let entry = element(entry, element("Kwota", amount) + &element("Powod", "Saldo klienta"));
        element(
            "Rozliczenie",
            entry + &element(sum, amount) + &element("DoZaplaty", self.money(self.document.total + self.balance)),
        )
    }
}
