//! Listing a folder, a page at a time.

use std::io;

use object_store::ObjectMeta;
use object_store::list::PaginatedListOptions;

use super::{Place, each_at_once, spawn};
use crate::schedule::Waiter;

#[derive(Clone, PartialEq)]
pub(crate) struct Object {
    pub key: String,
    pub len: u64,
    /// Its ETag, which changes with its bytes.
    pub tag: Option<String>,
    /// When it was written, in milliseconds by the store's clock.
    pub written: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// The objects in a folder itself, and its folders.
    OneLevel,
    /// The objects in it and below it.
    All,
}

pub(crate) struct Page {
    pub objects: Vec<Object>,
    pub folders: Vec<String>,
    /// What asks for the next page, if there is one.
    pub next: Option<String>,
}

impl From<ObjectMeta> for Object {
    fn from(object: ObjectMeta) -> Self {
        let written = object.last_modified.timestamp_millis();
        Self { key: object.location.into(), len: object.size, tag: object.e_tag, written }
    }
}

impl Place {
    /// A page of the names in this folder that begin with `start`. The first page is asked for with `None`.
    pub async fn list(self, start: String, depth: Depth, page: Option<String>) -> io::Result<Page> {
        let (prefix, delimiter) = (self.prefix() + &start, (depth == Depth::OneLevel).then_some("/".into()));
        let options = PaginatedListOptions { delimiter, page_token: page, ..PaginatedListOptions::default() };
        let prefix = Some(prefix.as_str()).filter(|prefix| !prefix.is_empty());
        let page = self.request(|client, _| client.list_paginated(prefix, options.clone())).await?;
        let objects = self.without_folder_marks(page.result.objects.into_iter().map(Object::from).collect()).await?;
        let folders = page.result.common_prefixes.into_iter().map(String::from).collect();
        Ok(Page { objects, folders, next: page.page_token })
    }

    /// Consoles and Hadoop mark a folder with an empty object whose key ends in a slash or in `_$folder$`. The client
    /// drops that slash, so only a request of its own tells such a mark from an empty file.
    async fn without_folder_marks(&self, mut objects: Vec<Object>) -> io::Result<Vec<Object>> {
        objects.retain(|object| object.key != self.key && !(object.len == 0 && object.key.ends_with("_$folder$")));
        let is_in_doubt = |object: &Object| object.len == 0 && !object.key.ends_with("/_SUCCESS");
        let doubtful = objects.iter().filter(|object| is_in_doubt(object));
        let heads = Vec::from_iter(doubtful.map(|object| self.with_key(&object.key).head()));
        let mut found = each_at_once(heads).await?.into_iter();
        objects.retain(|object| !is_in_doubt(object) || found.next().flatten().is_some_and(|file| file.len == 0));
        Ok(objects)
    }

    pub fn keys_below(&self, waiter: &Waiter) -> io::Result<Vec<String>> {
        let mut keys = Vec::new();
        self.each_below("", waiter, |object| {
            keys.push(object.key);
            Ok(())
        })?;
        Ok(keys)
    }

    /// Visits each object in and below this folder whose path there begins with `start`.
    pub fn each_below(
        &self,
        start: &str,
        waiter: &Waiter,
        mut visit: impl FnMut(Object) -> io::Result<()>,
    ) -> io::Result<()> {
        let ask = |page| spawn(self.clone().list(start.to_owned(), Depth::All, page));
        let mut asked = Some(ask(None));
        while let Some(page) = asked {
            let Page { objects, next, .. } = page.wait(waiter)?;
            asked = next.map(|next| ask(Some(next)));
            objects.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}
