//! The seller, the buyer and the other parties.

use rust_decimal::Decimal;

use super::Rule::{ExactlyOne, Needs};
use super::spec::*;
use super::*;

records! {
    Address {
        /// PL by default, except for a party with a foreign identifier.
        country: Option<String> = "KodKraju", COUNTRY.worked_out();
        line1: Option<String> = "AdresL1", LONG_TEXT.required();
        line2: Option<String> = "AdresL2", LONG_TEXT;
        gln: Option<String> = "GLN", text(13);
    }

    Contact {
        email: Option<String> = "Email", pattern(Pattern::Email);
        phone: Option<String> = "Telefon", text(16);
    }

    Seller {
        /// It is filled in for sales to businesses in the EU.
        eu_prefix: Option<String> = "PrefiksPodatnika", POLISH_PREFIX;
        eori: Option<String> = "NrEORI", TEXT;
        nip: Option<String> = "DaneIdentyfikacyjne/NIP", NIP.worked_out();
        name: Option<String> = "DaneIdentyfikacyjne/Nazwa", LONG_TEXT.worked_out();
        address: Option<Address> = "Adres", RECORD.worked_out();
        mailing_address: Option<Address> = "AdresKoresp", RECORD;
        contacts: Vec<Contact> = "DaneKontaktowe", RECORD.up_to(3);
        status: Option<TaxpayerStatus> = "StatusInfoPodatnika", CODE;
    }

    Identity {
        nip: Option<String> = "NIP", NIP;
        /// A unit within a taxpayer. Only a third party can have one.
        internal_id: Option<String> = "IDWew", pattern(Pattern::InternalId);
        /// With its prefix, such as DE123456789.
        eu_vat: Option<String> = "NrVatUE", EU_VAT;
        /// The country that gave `tax_id`.
        tax_id_country: Option<String> = "KodKraju", COUNTRY;
        /// An identifier from outside the EU.
        tax_id: Option<String> = "NrID", text(50);
        /// It is set if no identifier is given, as for a consumer.
        no_tax_id: bool = "BrakID", MARKER;
        name: Option<String> = "Nazwa", LONG_TEXT;
    } + [ExactlyOne(&["nip", "internal_id", "eu_vat", "tax_id", "no_tax_id"]), Needs("tax_id_country", "tax_id")];

    Buyer {
        eori: Option<String> = "NrEORI", TEXT;
        identity: Identity = "DaneIdentyfikacyjne", FLAT;
        address: Option<Address> = "Adres", RECORD;
        mailing_address: Option<Address> = "AdresKoresp", RECORD;
        contacts: Vec<Contact> = "DaneKontaktowe", RECORD.up_to(3);
        customer_number: Option<String> = "NrKlienta", TEXT;
        /// Ties the buyer to its entry in `buyers_before`.
        buyer_key: Option<String> = "IDNabywcy", text(32);
        /// The invoice is for a unit of local government. It follows from the third parties' roles.
        local_government_unit: Option<bool> = "JST", YES_NO;
        /// The invoice is for a member of a VAT group. It follows from the third parties' roles.
        vat_group_member: Option<bool> = "GV", YES_NO;
    }

    ThirdParty {
        /// Ties an additional buyer to its entry in `buyers_before`.
        buyer_key: Option<String> = "IDNabywcy", text(32);
        eori: Option<String> = "NrEORI", TEXT;
        identity: Identity = "DaneIdentyfikacyjne", FLAT;
        address: Option<Address> = "Adres", RECORD;
        mailing_address: Option<Address> = "AdresKoresp", RECORD;
        contacts: Vec<Contact> = "DaneKontaktowe", RECORD.up_to(3);
        role: Option<ThirdPartyRole> = "Rola", CODE;
        other_role: Option<String> = "OpisRoli", TEXT.after("RolaInna");
        /// An additional buyer's share, in percent.
        share: Option<Decimal> = "Udzial", PERCENT;
        customer_number: Option<String> = "NrKlienta", TEXT;
    } + [ExactlyOne(&["role", "other_role"])];

    /// Who issues the invoice in the seller's name by law.
    AuthorizedParty {
        eori: Option<String> = "NrEORI", TEXT;
        nip: Option<String> = "DaneIdentyfikacyjne/NIP", NIP.required();
        name: Option<String> = "DaneIdentyfikacyjne/Nazwa", LONG_TEXT.required();
        address: Option<Address> = "Adres", RECORD.required();
        mailing_address: Option<Address> = "AdresKoresp", RECORD;
        contacts: Vec<AuthorizedContact> = "DaneKontaktowe", RECORD.up_to(3);
        role: Option<AuthorizedRole> = "RolaPU", CODE.required();
    }

    AuthorizedContact {
        email: Option<String> = "EmailPU", pattern(Pattern::Email);
        phone: Option<String> = "TelefonPU", text(16);
    }

    /// The seller as the corrected invoice has it. Sluza fills it in if it has that invoice.
    SellerBefore {
        eu_prefix: Option<String> = "PrefiksPodatnika", EU_PREFIX;
        nip: Option<String> = "DaneIdentyfikacyjne/NIP", NIP.required();
        name: Option<String> = "DaneIdentyfikacyjne/Nazwa", LONG_TEXT.required();
        address: Option<Address> = "Adres", RECORD.required();
    }

    /// A buyer as the corrected invoice has it. Sluza fills it in if it has that invoice.
    BuyerBefore {
        identity: Identity = "DaneIdentyfikacyjne", FLAT;
        address: Option<Address> = "Adres", RECORD;
        buyer_key: Option<String> = "IDNabywcy", text(32);
    }
}

impl Identity {
    /// Whichever identifier it has.
    pub fn id(&self) -> Option<&str> {
        [&self.nip, &self.internal_id, &self.eu_vat, &self.tax_id].into_iter().find_map(Option::as_deref)
    }
}
