//! How an invoice is paid.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Rule::{AtMostOne, Needs};
use super::spec::*;
use super::*;

records! {
    Payment {
        /// The day on which it was paid in full.
        paid_on: Option<Date> = "DataZaplaty", PAYMENT_DATE.after("Zaplacono");
        /// It follows from `partial_payments`.
        paid_part: Option<PaidPart> = "ZnacznikZaplatyCzesciowej", CODE;
        /// What has been paid so far.
        partial_payments: Vec<PartialPayment> = "ZaplataCzesciowa", RECORD.up_to(100);
        due_date: Option<Date> = "TerminPlatnosci/Termin", PAYMENT_DATE;
        /// In place of `due_date`, for several dates or for a time after some event.
        due_dates: Vec<DueDate> = "TerminPlatnosci", RECORD.up_to(100);
        method: Option<PaymentMethod> = "FormaPlatnosci", CODE;
        other_method: Option<String> = "OpisPlatnosci", TEXT.after("PlatnoscInna");
        accounts: Vec<Account> = "RachunekBankowy", RECORD.up_to(100);
        factor_accounts: Vec<Account> = "RachunekBankowyFaktora", RECORD.up_to(20);
        early_payment_discount: Option<EarlyPaymentDiscount> = "Skonto", RECORD;
        link: Option<String> = "LinkDoPlatnosci", pattern(Pattern::PaymentLink);
        /// KSeF's identifier of the payment.
        payment_id: Option<String> = "IPKSeF", pattern(Pattern::PaymentId);
    } + [
        AtMostOne(&["paid_on", "partial_payments"]),
        Needs("paid_part", "partial_payments"),
        Needs("partial_payments", "paid_part"),
        AtMostOne(&["due_date", "due_dates"]),
        AtMostOne(&["method", "other_method"]),
    ];

    PartialPayment {
        amount: Option<Decimal> = "KwotaZaplatyCzesciowej", AMOUNT.required();
        date: Option<Date> = "DataZaplatyCzesciowej", PAYMENT_DATE.required();
        method: Option<PaymentMethod> = "FormaPlatnosci", CODE;
        other_method: Option<String> = "OpisPlatnosci", TEXT.after("PlatnoscInna");
    } + [AtMostOne(&["method", "other_method"])];

    DueDate {
        date: Option<Date> = "Termin", PAYMENT_DATE;
        within: Option<PaymentTime> = "TerminOpis", RECORD;
    }

    /// Such as 14 days from delivery.
    PaymentTime {
        count: Option<Decimal> = "Ilosc", INTEGER.required();
        unit: Option<String> = "Jednostka", text(50).required();
        from: Option<String> = "ZdarzeniePoczatkowe", TEXT.required();
    }

    Account {
        /// An IBAN, or the 26 digits of a Polish account.
        number: Option<String> = "NrRB", ACCOUNT.required();
        swift: Option<String> = "SWIFT", pattern(Pattern::Swift);
        /// The kind of account, if it is a bank's own.
        bank_own_account: Option<BankOwnAccount> = "RachunekWlasnyBanku", CODE;
        bank: Option<String> = "NazwaBanku", TEXT;
        description: Option<String> = "OpisRachunku", TEXT;
    }

    EarlyPaymentDiscount {
        conditions: Option<String> = "WarunkiSkonta", TEXT.required();
        amount: Option<String> = "WysokoscSkonta", TEXT.required();
    }

    AdvancePayment {
        date: Option<Date> = "P_6Z", DATE.required();
        amount: Option<Decimal> = "P_15Z", AMOUNT.required();
        exchange_rate: Option<Decimal> = "KursWalutyZW", EXCHANGE_RATE;
    }
}

impl Payment {
    pub(crate) fn paid_in_parts(&self) -> Decimal {
        self.partial_payments.iter().filter_map(|part| part.amount).sum()
    }

    pub fn is_paid(&self) -> bool {
        self.paid_on.is_some() || self.paid_part == Some(PaidPart::Fully)
    }

    pub(crate) fn left_of(&self, owed: Decimal) -> Decimal {
        if self.is_paid() { Decimal::ZERO } else { owed - self.paid_in_parts() }
    }

    pub fn first_due_date(&self) -> Option<Date> {
        self.due_date.or(self.due_dates.iter().filter_map(|due| due.date).min())
    }

    /// Where the money goes: to the factor, if there is one.
    pub fn accounts_to_pay(&self) -> &[Account] {
        if self.factor_accounts.is_empty() { &self.accounts } else { &self.factor_accounts }
    }

    /// Both fields read the same elements. A single plain date stays in `due_date`, and all else in `due_dates`.
    pub(crate) fn keep_one_form_of_due_date(&mut self) {
        if matches!(&self.due_dates[..], [DueDate { date: Some(_), within: None }]) {
            self.due_dates.clear();
        } else {
            self.due_date = None;
        }
    }
}
