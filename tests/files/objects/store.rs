//! A bucket in the S3 server that `.ci/with_store.sh` starts, as a program with the usual environment sees it.
//!
//! A process cannot safely set its own environment. So the program starts itself again, with the socket of its proxy as
//! its standard input.

use std::io::Write;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};

use super::proxy::Proxy;

pub const KEY: &str = "rdd-test-key";
pub const SECRET: &str = "rdd-test-secret";

pub struct Store {
    pub proxy: &'static Proxy,
    server: String,
    bucket: String,
}

impl Store {
    /// Runs this program again with `arguments` and `settings`, and returns `None`. There, this returns a new bucket.
    pub fn in_new_process(arguments: &[&str], settings: &[(&str, &str)]) -> Option<Self> {
        let server = std::env::var("TEST_STORE").expect("this must run under `.ci/with_store.sh`");
        if let Ok(bucket) = std::env::var("TEST_BUCKET") {
            let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
            let store = Self { proxy: Proxy::start(listener, server.clone()), server, bucket };
            store.ask("PUT", "", &[]);
            return Some(store);
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        let kept = ["LD_LIBRARY_PATH", "PATH", "TEST_STORE"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(arguments).env_clear().envs(kept).stdin(OwnedFd::from(listener));
        command.env("TEST_BUCKET", format!("test-{}-{}", std::process::id(), address.port()));
        command
            .env("AWS_ENDPOINT_URL", format!("http://{address}"))
            .envs([("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)]);
        assert!(command.envs(settings.iter().copied()).status().unwrap().success());
        None
    }

    /// MinIO lists the open uploads of all buckets together. So all keys are in a folder that is named as the bucket is.
    pub fn url(&self, key: &str) -> String {
        format!("s3://{0}/{0}/{key}", self.bucket)
    }

    /// Asks the server itself, with another client than the library's.
    fn ask(&self, method: &str, path: &str, body: &[u8]) -> String {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "--request", method]);
        curl.args(["--user", &format!("{KEY}:{SECRET}"), "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(["--data-binary", "@-", &format!("http://{}/{}/{path}", self.server, self.bucket)]);
        let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        curl.stdin.take().unwrap().write_all(body).unwrap();
        let output = curl.wait_with_output().unwrap();
        assert!(output.status.success(), "{method} {path}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns the object's URL.
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) -> String {
        self.ask("PUT", &self.path_of(key), bytes.as_ref());
        self.url(key)
    }

    pub fn delete(&self, key: &str) {
        self.ask("DELETE", &self.path_of(key), &[]);
    }

    fn path_of(&self, key: &str) -> String {
        format!("{}/{key}", self.bucket).replace('=', "%3D").replace('$', "%24").replace('*', "%2A")
    }

    /// The keys of the first thousand objects, and then those of the open uploads.
    pub fn keys(&self) -> [Vec<String>; 2] {
        ["?list-type=2", "?uploads="].map(|query| {
            let listing = self.ask("GET", query, &[]);
            listing
                .split(&format!("<Key>{}/", self.bucket))
                .skip(1)
                .map(|rest| rest.split_once('<').unwrap().0.to_owned())
                .collect()
        })
    }
}
