//! The bytes of an HDF5 file's metadata, from disk or by ranges from a store.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use hdf5_reader::error::Error;
use hdf5_reader::storage::{Storage, StorageBuffer};
use store::Cache;

use crate::file::{Opener, disk};

/// Metadata comes in many small pieces that often lie near one another, so this much is downloaded at a time.
const BLOCK: u64 = 1 << 16;

pub(super) struct Bytes {
    opener: Opener,
    local: Option<Arc<File>>,
    size: u64,
    blocks: Cache<u64, store::Bytes>,
}

impl Bytes {
    pub fn new(opener: &Opener, local: Option<Arc<File>>) -> Result<Self, String> {
        let size = match &local {
            Some(file) => disk::size_of(file)?,
            None => opener.wait(opener.store.head(""))?.ok_or("it no longer exists")?,
        };
        Ok(Self { opener: opener.clone(), local, size, blocks: store::cache() })
    }

    fn block(&self, number: u64) -> Result<store::Bytes, String> {
        if let Some((block, _)) = self.blocks.get(&number) {
            return Ok(block);
        }
        let request = self.opener.store.get_range("", number * BLOCK..((number + 1) * BLOCK).min(self.size));
        let block = self.opener.wait(request)?.ok_or("it no longer exists")?;
        self.blocks.insert(number, (block.clone(), block.len()));
        Ok(block)
    }

    fn read(&self, mut offset: u64, mut rest: &mut [u8]) -> Result<(), String> {
        if let Some(file) = &self.local {
            return file.read_exact_at(rest, offset).map_err(|cause| cause.to_string());
        }
        while !rest.is_empty() {
            let block = self.block(offset / BLOCK)?.slice((offset % BLOCK) as usize..);
            let (piece, after) = rest.split_at_mut(block.len().min(rest.len()));
            piece.copy_from_slice(&block[..piece.len()]);
            (offset, rest) = (offset + piece.len() as u64, after);
        }
        Ok(())
    }
}

impl Storage for Bytes {
    fn len(&self) -> u64 {
        self.size
    }

    fn read_range(&self, offset: u64, length: usize) -> Result<StorageBuffer, Error> {
        let available = self.size.saturating_sub(offset);
        if length as u64 > available {
            return Err(Error::UnexpectedEof { offset, needed: length as u64, available });
        }
        let mut bytes = vec![0; length];
        self.read(offset, &mut bytes).map_err(Error::Other)?;
        Ok(StorageBuffer::from_vec(bytes))
    }
}
