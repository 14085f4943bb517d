//! The bytes of customers' photos. Each way to read them says who may see what it gives.

use reach_shared::journal::state::RunState;
use reach_shared::photo::{MAX_PHOTOS, Photo, PhotoRef};
use reach_shared::time::Millis;

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::row::row;

row! {
    struct PhotoRow {
        media_type: String,
        bytes: Vec<u8>,
    }
}

/// Customers' photos.
#[derive(Debug, Clone)]
pub struct Photos {
    pub(crate) pool: Pool,
}

impl Photos {
    /// Stores a photo of a request that is about to become a run.
    pub async fn add(&self, name: &PhotoRef, photo: &Photo, now: Millis) -> Result<()> {
        insert(&mut self.pool.get().await?, name, photo, None, now).await
    }

    /// The latest photos of a run's own customer, for its models. The run has inherited them from
    /// that customer's turns alone.
    pub fn of_run(&self, run: &RunState) -> impl Future<Output = Result<Vec<Photo>>> + use<'_> {
        let names = run.photos();
        async move {
            let mut photos = Vec::new();
            for name in &names[names.len().saturating_sub(MAX_PHOTOS)..] {
                photos.extend(self.find(&name.id, None).await?);
            }
            Ok(photos)
        }
    }

    /// A photo that was sent in this chat, for the chat's customer.
    pub async fn in_chat(&self, chat: &str, id: &str) -> Result<Option<Photo>> {
        self.find(id, Some(chat)).await
    }

    /// Any photo, for the shop's staff.
    pub async fn for_staff(&self, id: &str) -> Result<Option<Photo>> {
        self.find(id, None).await
    }

    async fn find(&self, id: &str, chat: Option<&str>) -> Result<Option<Photo>> {
        let row: Option<PhotoRow> = sql("SELECT media_type, bytes FROM photos WHERE id = $1")
            .bind(id)
            .and(" AND chat = ?", chat)
            .one(&mut self.pool.get().await?.patient())
            .await?;
        Ok(row.map(|row| Photo::of_known_type(row.media_type, row.bytes)))
    }
}

pub(crate) async fn insert(
    db: &mut Db,
    name: &PhotoRef,
    photo: &Photo,
    chat: Option<&str>,
    now: Millis,
) -> Result<()> {
    let insert = "INSERT INTO photos (id, chat, at, media_type, bytes) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT DO NOTHING";
    sql(insert)
        .bind(name.id.as_str())
        .bind(chat)
        .bind(now)
        .bind(photo.media_type())
        .bind(photo.bytes())
        .run(db)
        .await?;
    Ok(())
}

/// Has the photos of a request go with the run that it has become.
pub(crate) async fn give_to_run(db: &mut Db, run: i64, photos: &[PhotoRef]) -> Result<()> {
    if !photos.is_empty() {
        let ids: Vec<String> = photos.iter().map(|photo| photo.id.clone()).collect();
        sql("UPDATE photos SET run = $1 WHERE id = ANY($2)")
            .bind(run)
            .bind(ids)
            .run(db)
            .await?;
    }
    Ok(())
}
