//! Keeps ECS from choosing a busy worker when the fleet shrinks.
//!
//! See "Protect your Amazon ECS tasks from being terminated by scale-in events" in ECS's developer guide.

use std::time::Duration;

use serde_json::json;

use crate::api::{failed, json_reply};
use crate::{Error, Result};

/// The agent that runs beside a worker in ECS.
pub struct Protection {
    url: String,
}

impl Protection {
    /// How long it holds, so that a worker that hangs is not kept for ever.
    pub const LASTS: Duration = Duration::from_secs(600);

    /// `None` outside ECS.
    pub fn find() -> Option<Self> {
        Some(Self { url: format!("{}/task-protection/v1/state", std::env::var("ECS_AGENT_URI").ok()?) })
    }

    /// Turns it on or off for this worker.
    pub async fn set(&self, is_on: bool) -> Result<()> {
        let (action, mut body) = ("UpdateTaskProtection", json!({ "ProtectionEnabled": is_on }));
        if is_on {
            body["ExpiresInMinutes"] = (Self::LASTS.as_secs() / 60).into();
        }
        let send = async {
            let request = http::Request::put(&self.url).header("content-type", "application/json");
            json_reply(request.body(body.to_string().into())?).await
        };
        let reply = send.await.map_err(failed(action))?.into_body();
        // A failure may come under HTTP 200.
        match reply["protection"].is_object() {
            true => Ok(()),
            false => Err(Error::Call { action, cause: format!("the agent answers {reply}") }),
        }
    }
}
