//! Large buffers, kept from one cutout to the next. On a virtual machine the first touch of a page can cost more than
//! all the work that is then done on it.

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::Error;

#[derive(Default)]
pub struct Memory(Option<MmapMut>);

impl Memory {
    /// Room for `length` values, holding whatever it last did.
    pub fn reserve<T: Pod>(&mut self, length: usize) -> Result<&mut [T], Error> {
        let bytes = length * size_of::<T>();
        let map = match self.0.take().filter(|map| map.len() >= bytes) {
            Some(map) => map,
            None => MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory { bytes })?,
        };
        // Huge pages make the first touch several times cheaper. Without them all is merely slower.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(bytemuck::cast_slice_mut(&mut self.0.insert(map)[..bytes]))
    }

    /// The values that were last reserved, and perhaps more.
    pub fn values<T: Pod>(&self) -> &[T] {
        self.0.as_deref().map_or(&[], bytemuck::cast_slice)
    }
}
