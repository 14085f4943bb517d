//! Customers' photos, which go with a [`Request`](crate::Request) or a message of a channel.

use imagesize::ImageType;

/// The result of [`read`].
///
/// ```
/// # use agent_reach::example::PNG;
/// use agent_reach::photo;
///
/// let photo = photo::read(PNG.to_vec())?;
/// assert_eq!(photo.bytes(), PNG);
/// assert_eq!(photo.data_url(), format!("data:{};base64,{}", photo.media_type(), photo.base64()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
pub use reach_shared::photo::Photo;

/// What [`Desk::photo`](crate::desk::Desk::photo) finds a photo by.
///
/// ```
/// # use agent_reach::example::{customer, PNG};
/// use agent_reach::photo;
///
/// # agent_reach::example::run("", async |runtime| {
/// let request = customer("I want a person.").photo(photo::read(PNG.to_vec())?);
/// let outcome = runtime.run(request).await?;
/// runtime.journal().desk().photo(&outcome.pending[0].photos[0].id).await?;
/// # Ok(()) });
/// ```
///
pub use reach_shared::photo::PhotoRef;

/// The limit of [`Request::photo`](crate::Request::photo).
///
/// ```
/// # use agent_reach::example::PNG;
/// use agent_reach::photo::MAX_PHOTOS;
/// use agent_reach::{Request, photo};
///
/// # agent_reach::example::run("", async |runtime| {
/// let mut request = Request::new("Look!");
/// for _ in 0..=MAX_PHOTOS {
///     request = request.photo(photo::read(PNG.to_vec())?);
/// }
/// assert!(runtime.run(request).await.is_err());
/// # Ok(()) });
/// ```
///
pub use reach_shared::photo::MAX_PHOTOS;

/// The limit of [`read`].
///
/// ```
/// use agent_reach::photo::{MAX_PHOTO_BYTES, Unfit};
/// use agent_reach::photo;
///
/// assert_eq!(photo::read(vec![0; MAX_PHOTO_BYTES + 1]).unwrap_err(), Unfit::TooLarge);
/// ```
///
pub use reach_shared::photo::MAX_PHOTO_BYTES;

/// Why a file is not taken as a photo.
///
/// ```
/// use agent_reach::photo::Unfit;
/// use agent_reach::photo;
///
/// assert_eq!(photo::read(b"<svg/>".to_vec()).unwrap_err(), Unfit::NotAPhoto);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfit {
    /// It has more than [`MAX_PHOTO_BYTES`].
    #[error("a photo is larger than 10 MB")]
    TooLarge,
    /// It is of another format.
    #[error("a photo must be a JPEG, PNG, GIF or WebP file")]
    NotAPhoto,
}

/// Takes a file as a photo. Its type is read from its bytes, whatever its sender calls it, since a
/// browser is later told that type.
///
/// ```
/// # use agent_reach::example::PNG;
/// use agent_reach::photo;
///
/// assert_eq!(photo::read(PNG.to_vec())?.media_type(), "image/png");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read(bytes: Vec<u8>) -> Result<Photo, Unfit> {
    if bytes.len() > MAX_PHOTO_BYTES {
        return Err(Unfit::TooLarge);
    }
    let media_type = match imagesize::image_type(&bytes) {
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ => return Err(Unfit::NotAPhoto),
    };
    Ok(Photo::of_known_type(media_type, bytes))
}
