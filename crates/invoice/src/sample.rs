//! Made-up FA(3) invoices, for the demo, the tests and the benchmarks.

use jiff::civil::Date;
use quick_xml::escape::escape;

use crate::{Checker, Invoice};

/// What varies between samples. The rest is fixed, and valid against the FA(3) schema.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub seller: &'a str,
    pub number: &'a str,
    pub issued_on: Date,
    /// The net price of the only line, in whole złoty.
    pub net: u32,
    /// Makes this a correction of the invoice with that number.
    pub corrects: Option<&'a str>,
}

/// Reads a sample, or an edited one, whatever its date.
pub fn read(xml: impl Into<Vec<u8>>) -> Invoice {
    Checker::default().check(xml.into(), Date::MAX).map(|checked| checked.invoice).expect("a sample is an invoice")
}

impl Sample<'_> {
    pub fn to_xml(self) -> String {
        let Sample { seller, issued_on, net, .. } = self;
        let number = escape(self.number);
        let percent_of_net =
            |percent: u64| format!("{}.{:02}", u64::from(net) * percent / 100, u64::from(net) * percent % 100);
        let (vat, gross) = (percent_of_net(23), percent_of_net(123));
        let kind = match self.corrects.map(escape) {
            None => "<RodzajFaktury>VAT</RodzajFaktury>".to_owned(),
            Some(original) => format!(
                "<RodzajFaktury>KOR</RodzajFaktury>\n<DaneFaKorygowanej><DataWystFaKorygowanej>{issued_on}\
                 </DataWystFaKorygowanej><NrFaKorygowanej>{original}</NrFaKorygowanej>\
                 <NrKSeFN>1</NrKSeFN></DaneFaKorygowanej>"
            ),
        };
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<Faktura xmlns="http://crd.gov.pl/wzor/2025/06/25/13775/">
<Naglowek>
<KodFormularza kodSystemowy="FA (3)" wersjaSchemy="1-0E">FA</KodFormularza>
<WariantFormularza>3</WariantFormularza>
<DataWytworzeniaFa>{issued_on}T06:00:00Z</DataWytworzeniaFa>
</Naglowek>
<Podmiot1>
<DaneIdentyfikacyjne><NIP>{seller}</NIP><Nazwa>Żegluga Przykładowa sp. z o.o.</Nazwa></DaneIdentyfikacyjne>
<Adres><KodKraju>PL</KodKraju><AdresL1>ul. Śluzowa 4, 85-001 Bydgoszcz</AdresL1></Adres>
</Podmiot1>
<Podmiot2>
<DaneIdentyfikacyjne><NIP>7010002139</NIP><Nazwa>Młyn Testowy S.A.</Nazwa></DaneIdentyfikacyjne>
<Adres><KodKraju>PL</KodKraju><AdresL1>ul. Rzeczna 12, 87-100 Toruń</AdresL1></Adres>
<JST>2</JST><GV>2</GV>
</Podmiot2>
<Fa>
<KodWaluty>PLN</KodWaluty>
<P_1>{issued_on}</P_1>
<P_2>{number}</P_2>
<P_13_1>{net}.00</P_13_1><P_14_1>{vat}</P_14_1><P_15>{gross}</P_15>
<Adnotacje>
<P_16>2</P_16><P_17>2</P_17><P_18>2</P_18><P_18A>2</P_18A>
<Zwolnienie><P_19N>1</P_19N></Zwolnienie>
<NoweSrodkiTransportu><P_22N>1</P_22N></NoweSrodkiTransportu>
<P_23>2</P_23>
<PMarzy><P_PMarzyN>1</P_PMarzyN></PMarzy>
</Adnotacje>
{kind}
<FaWiersz>
<NrWierszaFa>1</NrWierszaFa><P_7>Przewóz zboża barką</P_7><P_8A>kurs</P_8A><P_8B>1</P_8B>
<P_9A>{net}.00</P_9A><P_11>{net}.00</P_11><P_12>23</P_12>
</FaWiersz>
</Fa>
</Faktura>
"#
        )
    }
}
