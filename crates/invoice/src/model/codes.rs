//! FA(3)'s codes, each with its word in JSON.

use rust_decimal::Decimal;

codes! {
    InvoiceType {
        Vat = "vat" "VAT", Correction = "correction" "KOR", Advance = "advance" "ZAL", Settlement = "settlement" "ROZ",
        Simplified = "simplified" "UPR", AdvanceCorrection = "advance_correction" "KOR_ZAL",
        SettlementCorrection = "settlement_correction" "KOR_ROZ",
    }
    VatRate {
        Vat23 = "23" "23", Vat22 = "22" "22", Vat8 = "8" "8", Vat7 = "7" "7", Vat5 = "5" "5", Vat4 = "4" "4",
        Vat3 = "3" "3", ZeroDomestic = "0 KR" "0 KR", ZeroIntraEu = "0 WDT" "0 WDT", ZeroExport = "0 EX" "0 EX",
        Exempt = "zw" "zw", ReverseCharge = "oo" "oo", Abroad = "np I" "np I", EuService = "np II" "np II",
    }
    /// What a sum is for. Its value in XML is the end of its elements' names, which an old rate shares with today's.
    SumRate {
        Vat23 = "23" "1", Vat22 = "22" "1", Vat8 = "8" "2", Vat7 = "7" "2", Vat5 = "5" "3", Vat4 = "4" "4",
        Vat3 = "3" "4", Oss = "oss" "5", ZeroDomestic = "0 KR" "6_1", ZeroIntraEu = "0 WDT" "6_2",
        ZeroExport = "0 EX" "6_3", Exempt = "zw" "7", Abroad = "np I" "8", EuService = "np II" "9",
        ReverseCharge = "oo" "10", Margin = "margin" "11",
    }
    /// Its value in XML is the name of an element.
    MarginScheme {
        Travel = "travel" "P_PMarzy_2", SecondHand = "second_hand" "P_PMarzy_3_1", Art = "art" "P_PMarzy_3_2",
        Antiques = "antiques" "P_PMarzy_3_3",
    }
    CorrectionEffect {
        OriginalDate = "original_date" "1", CorrectionDate = "correction_date" "2", OtherDate = "other_date" "3",
    }
    TaxpayerStatus {
        Liquidation = "liquidation" "1", Restructuring = "restructuring" "2", Bankruptcy = "bankruptcy" "3",
        Inherited = "inherited" "4",
    }
    ThirdPartyRole {
        Factor = "factor" "1", Recipient = "recipient" "2", OriginalEntity = "original_entity" "3",
        AdditionalBuyer = "additional_buyer" "4", Issuer = "issuer" "5", Payer = "payer" "6",
        LocalGovernmentIssuer = "local_government_issuer" "7",
        LocalGovernmentRecipient = "local_government_recipient" "8", VatGroupIssuer = "vat_group_issuer" "9",
        VatGroupRecipient = "vat_group_recipient" "10", Employee = "employee" "11",
    }
    AuthorizedRole {
        EnforcementAuthority = "enforcement_authority" "1", Bailiff = "bailiff" "2",
        TaxRepresentative = "tax_representative" "3",
    }
    PaymentMethod {
        Cash = "cash" "1", Card = "card" "2", Voucher = "voucher" "3", Cheque = "cheque" "4", Credit = "credit" "5",
        Transfer = "transfer" "6", Mobile = "mobile" "7",
    }
    PaidPart { Partly = "partly" "1", Fully = "fully" "2", }
    BankOwnAccount {
        Receivables = "purchased_receivables" "1", Collection = "collection" "2", OwnBusiness = "own_business" "3",
    }
    Gtu {
        Gtu01 = "GTU_01" "GTU_01", Gtu02 = "GTU_02" "GTU_02", Gtu03 = "GTU_03" "GTU_03", Gtu04 = "GTU_04" "GTU_04",
        Gtu05 = "GTU_05" "GTU_05", Gtu06 = "GTU_06" "GTU_06", Gtu07 = "GTU_07" "GTU_07", Gtu08 = "GTU_08" "GTU_08",
        Gtu09 = "GTU_09" "GTU_09", Gtu10 = "GTU_10" "GTU_10", Gtu11 = "GTU_11" "GTU_11", Gtu12 = "GTU_12" "GTU_12",
        Gtu13 = "GTU_13" "GTU_13",
    }
    /// Accountants know these by the names that JPK gives them.
    Procedure {
        DistanceSale = "WSTO_EE" "WSTO_EE", ElectronicInterface = "IED" "IED", Triangular = "TT_D" "TT_D",
        Import42 = "I_42" "I_42", Import63 = "I_63" "I_63", VoucherTransfer = "B_SPV" "B_SPV",
        VoucherSupply = "B_SPV_DOSTAWA" "B_SPV_DOSTAWA", VoucherCommission = "B_MPV_PROWIZJA" "B_MPV_PROWIZJA",
    }
    OrderProcedure {
        DistanceSale = "WSTO_EE" "WSTO_EE", ElectronicInterface = "IED" "IED", Triangular = "TT_D" "TT_D",
        VoucherTransfer = "B_SPV" "B_SPV", VoucherSupply = "B_SPV_DOSTAWA" "B_SPV_DOSTAWA",
        VoucherCommission = "B_MPV_PROWIZJA" "B_MPV_PROWIZJA",
    }
    TransportKind {
        Sea = "sea" "1", Rail = "rail" "2", Road = "road" "3", Air = "air" "4", Post = "post" "5",
        FixedInstallation = "fixed_installation" "7", InlandWaterway = "inland_waterway" "8",
    }
    Cargo {
        Can = "can" "1", Barrel = "barrel" "2", Cylinder = "cylinder" "3", Carton = "carton" "4",
        Canister = "canister" "5", Cage = "cage" "6", Container = "container" "7", Basket = "basket" "8",
        Punnet = "punnet" "9", Multipack = "multipack" "10", Parcel = "parcel" "11", Packet = "packet" "12",
        Pallet = "pallet" "13", Bin = "bin" "14", SolidBulk = "solid_bulk_container" "15",
        LiquidBulk = "liquid_bulk_container" "16", Box = "box" "17", Tin = "tin" "18", Crate = "crate" "19",
        Bag = "bag" "20",
    }
    ColumnType {
        Date = "date" "date", DateTime = "datetime" "datetime", Decimal = "decimal" "dec", Integer = "integer" "int",
        Time = "time" "time", Text = "text" "txt",
    }
}

impl InvoiceType {
    pub fn is_correction(self) -> bool {
        self.correction() == self
    }

    /// The type that corrects an invoice of this type.
    pub fn correction(self) -> Self {
        match self {
            Self::Vat | Self::Simplified | Self::Correction => Self::Correction,
            Self::Advance | Self::AdvanceCorrection => Self::AdvanceCorrection,
            Self::Settlement | Self::SettlementCorrection => Self::SettlementCorrection,
        }
    }

    pub fn is_about_advance(self) -> bool {
        self.correction() == Self::AdvanceCorrection
    }

    pub fn is_about_settlement(self) -> bool {
        self.correction() == Self::SettlementCorrection
    }
}

impl From<VatRate> for SumRate {
    fn from(rate: VatRate) -> Self {
        Self::with_word(rate.code().word).expect("every rate has a sum")
    }
}

impl SumRate {
    /// The rate of Polish VAT, if it charges any.
    pub fn percent(self) -> Option<Decimal> {
        self.code().word.parse::<u8>().ok().map(Decimal::from)
    }

    /// Today's rate among those that share this one's elements.
    pub fn current(self) -> Self {
        match self {
            Self::Vat22 => Self::Vat23,
            Self::Vat7 => Self::Vat8,
            Self::Vat3 => Self::Vat4,
            other => other,
        }
    }
}
