//! The statements that the VAT act prescribes.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Rule::{AtMostOne, ExactlyOne, Needs};
use super::spec::*;
use super::*;

records! {
    Annotations {
        cash_accounting: Option<bool> = "P_16", YES_NO;
        /// The buyer issues the invoice, and files it in its own context.
        self_billing: Option<bool> = "P_17", YES_NO;
        /// It follows from the rates `oo` and `np II`.
        reverse_charge: Option<bool> = "P_18", YES_NO;
        /// It follows from `annex_15` on a line, if a business buys for over 15,000 PLN.
        split_payment: Option<bool> = "P_18A", YES_NO;
        /// The legal basis for lines with the rate `zw`.
        exemption: Option<Exemption> = "Zwolnienie", RECORD.otherwise("Zwolnienie/P_19N");
        new_vehicles: Option<NewVehicles> = "NoweSrodkiTransportu", RECORD.otherwise("NoweSrodkiTransportu/P_22N");
        /// The second party issues it in a simplified triangular transaction.
        triangular: Option<bool> = "P_23", YES_NO;
        /// It applies to the lines that have no rate.
        margin_scheme: Option<MarginScheme> = "PMarzy/*", CODE.after("PMarzy/P_PMarzy").otherwise("PMarzy/P_PMarzyN");
    }

    Exemption {
        /// A provision of the VAT act or of a regulation.
        act: Option<String> = "P_19A", TEXT.after("P_19");
        /// A provision of Directive 2006/112/EC.
        directive: Option<String> = "P_19B", TEXT.after("P_19");
        other: Option<String> = "P_19C", TEXT.after("P_19");
    } + [ExactlyOne(&["act", "directive", "other"])];

    /// A supply of new means of transport within the EU.
    NewVehicles {
        /// The duty in art. 42 ust. 5 of the VAT act applies.
        article_42_5: Option<bool> = "P_42_5", YES_NO.after("P_22");
        vehicles: Vec<Vehicle> = "NowySrodekTransportu", RECORD.up_to(10_000).required();
    }

    Vehicle {
        /// When it was first allowed to be used.
        approved_on: Option<Date> = "P_22A", DATE.required();
        line: Option<Decimal> = "P_NrWierszaNST", ORDINAL.required();
        make: Option<String> = "P_22BMK", TEXT;
        model: Option<String> = "P_22BMD", TEXT;
        colour: Option<String> = "P_22BK", TEXT;
        registration: Option<String> = "P_22BNR", TEXT;
        year: Option<String> = "P_22BRP", TEXT;
        /// Of a land vehicle.
        mileage: Option<String> = "P_22B", TEXT;
        vin: Option<String> = "P_22B1", TEXT;
        body_number: Option<String> = "P_22B2", TEXT;
        chassis_number: Option<String> = "P_22B3", TEXT;
        frame_number: Option<String> = "P_22B4", TEXT;
        vehicle_type: Option<String> = "P_22BT", TEXT;
        vessel_hours: Option<String> = "P_22C", TEXT;
        hull_number: Option<String> = "P_22C1", TEXT;
        aircraft_hours: Option<String> = "P_22D", TEXT;
        serial_number: Option<String> = "P_22D1", TEXT;
    } + [
        ExactlyOne(&["mileage", "vessel_hours", "aircraft_hours"]),
        AtMostOne(&["vin", "body_number", "chassis_number", "frame_number"]),
        Needs("vin", "mileage"),
        Needs("body_number", "mileage"),
        Needs("chassis_number", "mileage"),
        Needs("frame_number", "mileage"),
        Needs("vehicle_type", "mileage"),
        Needs("hull_number", "vessel_hours"),
        Needs("serial_number", "aircraft_hours"),
    ];
}
