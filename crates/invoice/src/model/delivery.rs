//! The terms of a sale: contracts, orders and transport.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Rule::{ExactlyOne, Needs};
use super::spec::*;
use super::*;

const TRANSPORT_TIME: Spec = time("2021-10-01T00:00:00Z");

records! {
    Terms {
        contracts: Vec<Contract> = "Umowy", RECORD.up_to(100);
        purchase_orders: Vec<PurchaseOrder> = "Zamowienia", RECORD.up_to(100);
        batch_numbers: Vec<String> = "NrPartiiTowaru", TEXT.up_to(1_000);
        incoterms: Option<String> = "WarunkiDostawy", TEXT;
        /// The agreed rate at which prices were converted to złoty.
        contract_rate: Option<Decimal> = "KursUmowny", EXCHANGE_RATE;
        contract_currency: Option<String> = "WalutaUmowna", CURRENCY;
        transports: Vec<Transport> = "Transport", RECORD.up_to(20);
        /// The seller is the intermediary in a chain transaction.
        intermediary: bool = "PodmiotPosredniczacy", MARKER;
    } + [Needs("contract_rate", "contract_currency"), Needs("contract_currency", "contract_rate")];

    Contract {
        date: Option<Date> = "DataUmowy", CONTRACT_DATE;
        number: Option<String> = "NrUmowy", TEXT;
    }

    PurchaseOrder {
        date: Option<Date> = "DataZamowienia", CONTRACT_DATE;
        number: Option<String> = "NrZamowienia", TEXT;
    }

    Transport {
        kind: Option<TransportKind> = "RodzajTransportu", CODE;
        other_kind: Option<String> = "OpisInnegoTransportu", text(50).after("TransportInny");
        carrier: Option<Carrier> = "Przewoznik", RECORD;
        order_number: Option<String> = "NrZleceniaTransportu", TEXT;
        cargo: Option<Cargo> = "OpisLadunku", CODE;
        other_cargo: Option<String> = "OpisInnegoLadunku", text(50).after("LadunekInny");
        packaging_unit: Option<String> = "JednostkaOpakowania", TEXT;
        starts_at: Option<String> = "DataGodzRozpTransportu", TRANSPORT_TIME;
        ends_at: Option<String> = "DataGodzZakTransportu", TRANSPORT_TIME;
        from: Option<Address> = "WysylkaZ", RECORD;
        via: Vec<Address> = "WysylkaPrzez", RECORD.up_to(20);
        to: Option<Address> = "WysylkaDo", RECORD;
    } + [ExactlyOne(&["kind", "other_kind"]), ExactlyOne(&["cargo", "other_cargo"])];

    Carrier {
        identity: Identity = "DaneIdentyfikacyjne", FLAT;
        address: Option<Address> = "AdresPrzewoznika", RECORD.required();
    }
}
