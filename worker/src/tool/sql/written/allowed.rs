//! The functions and types that a model's statement may use.
//!
//! Each function here works only on its arguments and the clock. None reads a file, a catalog or a
//! setting, runs other SQL, waits, locks or changes anything. Whatever is not listed is refused.

use sqlparser::dialect::{self, PostgreSqlDialect, SQLiteDialect};

/// The kind of database that a statement is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::tool::sql) enum Dialect {
    Sqlite,
    Postgres,
}

const FUNCTIONS_OF_BOTH: &str = "abs avg ceil ceiling coalesce concat concat_ws count cume_dist \
    current_date current_time current_timestamp date dense_rank exp first_value floor json_array_length \
    lag last_value lead length ln log log10 lower ltrim max min mod nth_value ntile nullif \
    percent_rank pow power rank replace round row_number rtrim sign sqrt string_agg substr substring \
    sum trim trunc upper";

const FUNCTIONS_OF_SQLITE: &str = "char datetime format glob group_concat if ifnull iif instr json \
    json_array json_extract json_group_array json_group_object json_object json_type json_valid \
    julianday like log2 printf strftime time timediff total typeof unicode unixepoch";

const FUNCTIONS_OF_POSTGRES: &str = "age array array_agg array_length array_position array_to_string \
    bool_and bool_or btrim cardinality cbrt char_length corr covar_pop covar_samp date_bin date_part \
    date_trunc div every extract float8 generate_series greatest grouping initcap json_agg \
    json_build_object json_extract_path_text jsonb_agg jsonb_array_length jsonb_build_object \
    jsonb_extract_path_text jsonb_typeof justify_interval least left localtime localtimestamp lpad \
    make_date make_interval make_timestamp mode now numeric overlay percentile_cont percentile_disc \
    position regexp_match regexp_replace regr_intercept regr_r2 regr_slope reverse right row rpad \
    split_part starts_with stddev stddev_pop stddev_samp string_to_array strpos text time timestamp \
    timestamptz timezone to_char to_date to_json to_jsonb to_number to_timestamp translate unnest \
    var_pop var_samp varchar variance width_bucket interval";

/// The functions that may stand where a table does.
pub(super) const ROW_FUNCTIONS_OF_SQLITE: [&str; 2] = ["json_each", "json_tree"];
const ROW_FUNCTIONS_OF_POSTGRES: [&str; 6] = [
    "generate_series",
    "unnest",
    "json_array_elements",
    "jsonb_array_elements",
    "jsonb_array_elements_text",
    "jsonb_each_text",
];

/// The first word of each type. On PostgreSQL any other could be a table's, or one such as
/// `regclass`, whose values are looked up in the catalog.
const TYPES: &str = "bigint bool boolean char character date datetime dec decimal double float float4 \
    float8 int int2 int4 int8 integer interval json jsonb numeric real smallint text time timestamp \
    timestamptz uuid varchar";

/// The words of PostgreSQL that read something without the usual syntax for it.
const RESERVED_OF_POSTGRES: &str = "table only current_catalog current_role current_schema \
    current_user session_user system_user user operator";

impl Dialect {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
        }
    }

    pub(super) fn grammar(self) -> &'static dyn dialect::Dialect {
        match self {
            Self::Sqlite => &SQLiteDialect {},
            Self::Postgres => &PostgreSqlDialect {},
        }
    }

    /// A name in the one spelling that all its spellings share.
    pub(super) fn fold(self, name: &str, is_quoted: bool) -> String {
        if is_quoted && self == Self::Postgres {
            name.to_owned()
        } else {
            name.to_ascii_lowercase()
        }
    }

    pub(super) fn has_function(self, name: &str) -> bool {
        let own = match self {
            Self::Sqlite => FUNCTIONS_OF_SQLITE,
            Self::Postgres => FUNCTIONS_OF_POSTGRES,
        };
        lists(FUNCTIONS_OF_BOTH, name) || lists(own, name) || self.has_row_function(name)
    }

    pub(super) fn has_row_function(self, name: &str) -> bool {
        match self {
            Self::Sqlite => ROW_FUNCTIONS_OF_SQLITE.contains(&name),
            Self::Postgres => ROW_FUNCTIONS_OF_POSTGRES.contains(&name),
        }
    }

    /// SQLite takes any name for a type, and looks nothing up for it.
    pub(super) fn has_type(self, name: &str) -> bool {
        self == Self::Sqlite || lists(TYPES, name)
    }

    /// Whether a word without quotes is refused wherever it stands.
    pub(super) fn refuses_word(self, word: &str) -> bool {
        self == Self::Postgres && lists(RESERVED_OF_POSTGRES, word)
    }
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
