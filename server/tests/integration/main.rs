//! Tests of the `wharf` executable: what needs a real process, real signals or raw bytes.
//! Behaviour that SQL alone can show is in `sqllogictests/`.

mod backups;
mod damage;
mod demo;
mod durability;
mod http;
mod interruptions;
mod limits;
mod load_command;
mod local_files;
mod login;
mod manual;
mod monitoring;
mod opensrv_faults;
mod packets;
mod prepared;
mod results;
mod settings;
mod spreadsheets;
mod sql_command;
mod stopping;
mod stored_formats;
mod stream_load;
mod support;
