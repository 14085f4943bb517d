//! Tests through the public API and the command line, built as one binary so that they link once.
//!
//! Each module covers one subject, and `support` holds what they share. Tests marked `#[ignore]`
//! need the real model, a service or a small disk; `.ci/run` shows how to run them.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that fails should fail its test"
)]

mod adapting;
mod api;
mod approvals;
mod article_files;
mod article_sources;
mod batch;
mod caps;
mod cards;
mod channel_cluster;
mod channel_settings;
mod chaos;
mod chatwoot;
mod choices;
mod cli;
mod clients;
mod cluster;
mod commands;
mod confirming;
mod console;
mod conversations;
mod crashes;
mod customers;
mod database_habits;
mod databases;
mod desk;
mod dialogue;
mod docs;
mod embedding;
mod evaluation;
mod examples;
mod failures;
mod figures;
mod files;
mod front_ends;
mod fuzz;
mod grounded_answers;
mod guards;
mod hostile;
mod keyless;
mod knowledge;
mod languages;
mod long_numbers;
mod masking;
mod mcp;
mod memory;
mod messages;
mod model_habits;
mod notifications;
mod openapi;
mod patience;
mod people;
mod personal_data;
mod photos;
mod presets;
mod privacy;
mod provenance;
mod provider;
mod quality;
mod ralph;
mod recall;
mod records;
mod released;
mod replay;
mod resources;
mod retention;
mod schedules;
mod searching;
mod second_thoughts;
mod service_habits;
mod serving;
mod shelves;
mod shop;
mod splitting;
mod stage_calls;
mod stand_ins;
mod support;
mod switches;
mod telegram;
mod telemetry;
mod tools;
mod topology;
mod true_effects;
mod truth;
mod two_approvers;
mod web_channel;
mod wecom;
mod window;
mod worker_loop;
mod writes;
