//! Reads the rows of either database into structs.
//!
//! sqlx can derive `FromRow`, but only for its own databases, and its macro crate would compile it
//! a second time.

use rusqlite::types::{FromSql, Value};
#[cfg(feature = "postgres")]
use sqlx::postgres::{PgRow, Postgres};

use crate::error::{Result, StoreError};

/// One row of a statement's result.
pub(crate) enum Cells<'a> {
    Sqlite {
        columns: &'a [String],
        values: &'a [Value],
    },
    #[cfg(feature = "postgres")]
    Postgres(&'a PgRow),
}

/// A type that a column of either database can be read into.
#[cfg(feature = "postgres")]
pub(crate) trait Cell:
    FromSql + for<'r> sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres>
{
}

#[cfg(feature = "postgres")]
impl<T: FromSql + for<'r> sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres>> Cell for T {}

/// A type that a column can be read into.
#[cfg(not(feature = "postgres"))]
pub(crate) trait Cell: FromSql {}

#[cfg(not(feature = "postgres"))]
impl<T: FromSql> Cell for T {}

impl Cells<'_> {
    /// The value of the column with this name.
    pub(crate) fn named<T: Cell>(&self, name: &str) -> Result<T> {
        match self {
            Self::Sqlite { columns, .. } => match columns.iter().position(|own| own == name) {
                Some(index) => self.at(index),
                None => Err(StoreError::Failed(format!("a row has no column {name}"))),
            },
            #[cfg(feature = "postgres")]
            Self::Postgres(row) => Ok(sqlx::Row::try_get(*row, name)?),
        }
    }

    fn at<T: Cell>(&self, index: usize) -> Result<T> {
        match self {
            Self::Sqlite { columns, values } => T::column_result((&values[index]).into())
                .map_err(|error| StoreError::Failed(format!("{}: {error}", columns[index]))),
            #[cfg(feature = "postgres")]
            Self::Postgres(row) => Ok(sqlx::Row::try_get(*row, index)?),
        }
    }
}

/// A type that a row of either database can be read into.
pub(crate) trait Row: Sized {
    fn read(cells: &Cells) -> Result<Self>;
}

impl Row for () {
    fn read(_: &Cells) -> Result<Self> {
        Ok(())
    }
}

/// It is the first column.
impl<T: Cell> Row for (T,) {
    fn read(cells: &Cells) -> Result<Self> {
        Ok((cells.at(0)?,))
    }
}

/// Declares a struct that is a [`Row`]. Each field is read from the column of the same name.
macro_rules! row {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)*
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $kind,)*
        }

        impl crate::row::Row for $name {
            fn read(cells: &crate::row::Cells) -> crate::error::Result<Self> {
                Ok(Self {
                    $($field: cells.named(stringify!($field))?,)*
                })
            }
        }
    };
}

pub(crate) use row;
