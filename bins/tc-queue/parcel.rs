//! Messages of any size. What a server would refuse as too large is stored in parts.

use async_nats::{HeaderMap, jetstream::message::PublishMessage};
use tc_config::blobs;
use tc_events::{Class, Failure, Result};

use crate::store::{Store, Subjects};

/// The header that stands in for a large payload: the hashes of its parts are then the payload.
const IN_PARTS: &str = "Tinyclaw-Parts";
const LARGEST_PART: usize = 512 << 10;

impl Store {
    /// The most bytes that go in one message.
    pub fn part_size(&self) -> usize {
        (self.client.max_payload() / 2).clamp(1, LARGEST_PART)
    }

    /// A message that [`Self::unpack`] gives these bytes for.
    pub async fn pack(&self, job: &Subjects, bytes: Vec<u8>) -> Result<PublishMessage> {
        let size = self.part_size();
        if bytes.len() <= size {
            return Ok(PublishMessage::build().payload(bytes.into()));
        }
        let mut names = Vec::new();
        for part in bytes.chunks(size) {
            let name = blobs::hash(part);
            self.put(
                &job.kept("part", &name),
                PublishMessage::build().payload(part.to_vec().into()),
            )
            .await?;
            names.push(name);
        }
        Ok(PublishMessage::build().header(IN_PARTS, "1").payload(names.join(" ").into()))
    }

    pub async fn unpack(
        &self,
        job: &Subjects,
        headers: Option<&HeaderMap>,
        payload: &[u8],
    ) -> Result<Vec<u8>> {
        if headers.and_then(|headers| headers.get(IN_PARTS)).is_none() {
            return Ok(payload.into());
        }
        let mut bytes = Vec::new();
        for name in String::from_utf8_lossy(payload).split(' ') {
            let part = self.get(&self.kept, &job.kept("part", name)).await?;
            bytes.extend_from_slice(&part.ok_or_else(|| self.removed())?.payload);
        }
        Ok(bytes)
    }

    /// Stores bytes under their hash, unless they are there, and gives the hash.
    pub async fn save(&self, job: &Subjects, kind: &str, bytes: Vec<u8>) -> Result<String> {
        let name = blobs::hash(&bytes);
        let subject = job.kept(kind, &name);
        if self.get(&self.kept, &subject).await?.is_none() {
            self.put(&subject, self.pack(job, bytes).await?).await?;
        }
        Ok(name)
    }

    /// The bytes that [`Self::save`] gave this name for.
    pub async fn load(&self, job: &Subjects, kind: &str, name: &str) -> Result<Vec<u8>> {
        let found =
            self.get(&self.kept, &job.kept(kind, name)).await?.ok_or_else(|| self.removed())?;
        self.unpack(job, Some(&found.headers), &found.payload).await
    }

    fn removed(&self) -> Failure {
        Failure::new(
            Class::Storage,
            format!("the job was removed from the queue at {}", self.address),
        )
    }
}
