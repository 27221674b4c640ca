//! The store's own promises, on both databases. Filing as a whole is tested by the simulation.

#![allow(clippy::unwrap_used)]

mod admission_groups;
mod archive;
mod database;
mod formats;
mod full_store;
mod moving;
mod offline;
mod overview;
mod postgres;
mod postgres_server;
mod search;
mod size;
mod sqlite;
mod stalls;
mod stripe;
mod suite;
mod tenants;

/// Makes each scenario a test on SQLite and a test on PostgreSQL.
macro_rules! on_both_databases {
    ($($module:ident::$scenario:ident,)+) => {
        mod on_sqlite {
            use crate::database::{Database, Place};
            $(#[tokio::test]
            async fn $scenario() {
                let folder = tempfile::tempdir().unwrap();
                crate::$module::$scenario(Database::at(Place::Folder(folder.path().into()))).await;
            })+
        }

        mod on_postgres {
            use crate::database::{Database, Place};
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $scenario() {
                let server = crate::postgres_server::Postgres::start("fsync = off", &[]);
                crate::$module::$scenario(Database::at(Place::Url(server.new_database()))).await;
            })+
        }
    };
}

on_both_databases! {
    suite::a_new_holder_inherits_an_unknown_outcome_and_the_old_one_can_write_nothing,
    suite::a_write_that_fails_is_undone_alone,
    suite::processes_that_race_store_each_invoice_once,
    suite::a_batch_is_settled_once_and_the_feed_hears_of_it,
    suite::listings_page_through_their_own_contexts,
    suite::an_event_is_delivered_by_one_process_at_a_time,
    suite::a_revoked_key_frees_its_name,
    suite::another_environment_is_refused,
    suite::processes_that_see_one_condition_fire_one_alert,
    suite::a_change_that_the_table_of_transitions_lacks_is_refused,
    suite::a_newer_format_stops_a_running_node_and_refuses_a_new_one,
    admission_groups::callers_who_submit_together_each_get_their_own_answers,
    admission_groups::a_caller_who_hangs_up_or_is_refused_stops_no_other,
    admission_groups::a_fault_in_one_callers_submission_fails_no_other_caller,
    offline::a_batch_that_is_not_open_is_dissolved_to_issue_offline,
    offline::a_rejected_one_keeps_its_deadline_until_it_is_replaced_or_cancelled,
    stalls::steady_time_goes_on_from_where_it_was_after_the_clock_has_gone_back,
    stalls::a_part_of_a_number_is_found_whether_or_not_it_is_indexed_yet,
    stalls::a_value_that_the_database_cannot_hold_stops_no_other_invoice,
    stripe::a_result_is_not_stored_if_what_it_was_worked_out_from_has_changed,
    stripe::a_void_is_reported_until_one_reversal_takes_it_back,
    stripe::a_refund_is_reported_by_what_no_credit_note_covers,
    tenants::a_context_is_erased_only_when_nothing_is_left_to_do,
    overview::the_overview_is_green_only_if_nothing_is_unfiled_or_unheard,
    search::searches_are_loose_and_names_are_exact,
    size::a_document_is_stored_once_and_outlives_the_context_that_filed_it,
    size::only_old_operational_rows_are_pruned,
    archive::invoices_are_held_once_and_searches_find_them,
}
