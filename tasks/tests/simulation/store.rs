//! A store in memory that is slow and sometimes answers 503.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use store::object_store::{memory::InMemory, path::Path, *};

use crate::faults::Faults;

#[derive(Clone, Debug)]
pub struct FaultyStore {
    pub objects: Arc<InMemory>,
    pub faults: Arc<Faults>,
}

impl FaultyStore {
    async fn call<T>(&self, effect: impl Future<Output = Result<T>>) -> Result<T> {
        let unavailable = || Error::Generic { store: "simulated", source: "503".into() };
        self.faults.travel().await.then_some(()).ok_or_else(unavailable)?;
        let result = effect.await;
        if self.faults.travel().await { result } else { Err(unavailable()) }
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("simulated")
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call(self.objects.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.call(self.objects.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.call(self.objects.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = async move {
            let mut paths: Vec<Path> = paths.try_collect().await?;
            // In two halves, so that a fault or a kill can come between them.
            for half in [paths.split_off(paths.len() / 2), paths].into_iter().filter(|half| !half.is_empty()) {
                store
                    .call(store.objects.delete_stream(stream::iter(half).map(Ok).boxed()).try_collect::<Vec<_>>())
                    .await?;
            }
            Ok(Path::default())
        };
        stream::once(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned());
        let list = async move { store.call(async { Ok(store.objects.list(prefix.as_ref())) }).await };
        stream::once(list).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(self.objects.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(self.objects.copy_opts(from, to, options)).await
    }
}
