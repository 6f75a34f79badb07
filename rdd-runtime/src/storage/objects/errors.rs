//! A store's errors in our own words.
//!
//! The client's messages have the request and the body of the answer, which may repeat a key or a token. So only a
//! status and a code are taken from an answer, and the values of secret variables are cut out of any other text.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use object_store::Error;
use object_store::client::HttpError;

const CHECK_CREDENTIALS: &str = "check the credentials in the environment, and what they allow";
/// The paths at which a cloud's machines ask for their own credentials.
const TOKEN_SERVICES: &[&str] = &["/latest/api/token", "/latest/meta-data", "/computeMetadata", "/metadata/identity"];
/// A variable is secret if it has one of these in its name.
const SECRET_NAMES: &[&str] = &["KEY", "PASSWORD", "SAS", "SECRET", "TOKEN"];

pub(super) fn describe(error: Error) -> io::Error {
    let text = error.to_string();
    let between = |start: &str, end: &str| Some(text.split_once(start)?.1.split_once(end)?.0);
    let status = between("status code: ", " ").and_then(|status| status.parse::<u16>().ok());
    let code = between("<Code>", "</Code>").filter(|code| code.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let answer =
        Vec::from_iter(status.map(|status| status.to_string()).into_iter().chain(code.map(Into::into))).join(" ");
    let (kind, message) = match (status, code) {
        _ if TOKEN_SERVICES.iter().any(|path| text.contains(path)) => {
            (ErrorKind::Other, "the environment has no credentials for it, and nor has this machine".to_owned())
        }
        (_, Some("NoSuchBucket" | "ContainerNotFound")) => (ErrorKind::Other, "its bucket does not exist".to_owned()),
        (_, Some("NoSuchUpload")) => (ErrorKind::NotFound, "its upload was aborted by another program".to_owned()),
        (Some(404), _) => (ErrorKind::NotFound, "it does not exist".to_owned()),
        _ if matches!(error, Error::AlreadyExists { .. }) => (ErrorKind::AlreadyExists, "it exists".to_owned()),
        (Some(412 | 416), _) => (ErrorKind::StaleNetworkFileHandle, "it has changed".to_owned()),
        (Some(401 | 403), _) => {
            (ErrorKind::PermissionDenied, format!("the store refuses ({answer}); {CHECK_CREDENTIALS}"))
        }
        (None, None) => (ErrorKind::Other, without_secrets(innermost(&error))),
        _ => (ErrorKind::Other, format!("the store answers {answer}")),
    };
    io::Error::new(kind, message)
}

/// Whether the connection has failed in the middle of an answer. An earlier failure names its request.
pub(super) fn is_broken_answer(error: &Error) -> bool {
    causes(error).any(|cause| cause.is::<HttpError>()) && !error.to_string().contains("Error performing")
}

fn causes(error: &Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &dyn StdError), |error| (*error).source())
}

/// The cause that says most, such as a refused connection.
fn innermost(error: &Error) -> String {
    format!("the store cannot be used: {}", causes(error).last().unwrap_or(error))
}

fn without_secrets(mut text: String) -> String {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if value.len() >= 8 && SECRET_NAMES.iter().any(|secret| name.contains(secret)) {
            text = text.replace(&*value, &format!("${name}"));
        }
    }
    text
}
