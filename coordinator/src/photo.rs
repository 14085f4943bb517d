//! Customers' photos, which go with a [`Request`](crate::Request) or a message of a channel.

use imagesize::ImageType;
pub use reach_shared::photo::{MAX_PHOTO_BYTES, MAX_PHOTOS, Photo, PhotoRef};

/// Why a file is not taken as a photo.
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
