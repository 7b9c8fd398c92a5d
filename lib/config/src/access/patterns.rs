//! The list of secrets.

use std::path::{Path, PathBuf};

use super::resolve;
use crate::{paths, rule::wildcard};

/// Names of files, or with a last `/` of folders, wherever they are. The last match decides.
const NAMES: &str = "
    .env .env.* *.env .envrc .dev.vars .netrc .pgpass .pypirc .git-credentials .htpasswd
    .vault-token credentials.json client_secret*.json service-account*.json *.tfstate
    *.tfstate.backup id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk *.pem *.key *.p12
    *.pfx *.ppk *.jks *.keystore *.kdbx .ssh/ .gnupg/ .aws/
    !*.example !*.sample !*.template !*.dist !example.env !sample.env !*cert.pem !*certs.pem
    !*chain.pem !*bundle.pem !ca.pem !*public.pem !*public.key";

/// Files and folders at known places.
const PLACES: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker/config.json ~/.config/gcloud ~/.config/gh
    ~/.config/git/credentials ~/.netrc ~/.git-credentials ~/.npmrc ~/.cargo/credentials
    ~/.cargo/credentials.toml ~/.gem/credentials ~/.password-store ~/.local/share/keyrings
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/krb5.keytab /etc/ssl/private
    /etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/NetworkManager/system-connections
    /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key";

#[derive(Debug, Default)]
pub struct Patterns {
    /// Each with whether a match is secret or exempt.
    names: Vec<(String, bool)>,
    places: Vec<(PathBuf, bool)>,
}

impl Patterns {
    pub fn new(workspace: &Path, added: &[String]) -> Self {
        let mut patterns = Self::default();
        let built_in = NAMES.split_whitespace().chain(PLACES.split_whitespace());
        for pattern in built_in.chain(added.iter().map(String::as_str)) {
            let (pattern, is_secret) =
                pattern.strip_prefix('!').map_or((pattern, true), |exempt| (exempt, false));
            if pattern.trim_end_matches('/').contains('/') {
                patterns
                    .add_place(&workspace.join(paths::expand_home(pattern.as_ref())), is_secret);
            } else {
                patterns.names.push((pattern.to_ascii_lowercase(), is_secret));
            }
        }
        patterns
    }

    pub fn add_place(&mut self, path: &Path, is_secret: bool) {
        self.places.push((resolve(path).unwrap_or_else(|_| path.into()), is_secret));
    }

    /// The places that are named without a wildcard.
    pub fn places(&self) -> impl Iterator<Item = &Path> {
        let places = self.places.iter().map(|(place, _)| place.as_path());
        places.filter(|place| self.by_place(place) == Some(true))
    }

    /// What the list says of where `path` is, if anything.
    pub fn by_place(&self, path: &Path) -> Option<bool> {
        let text = path.to_string_lossy();
        let holds = |place: &Path| {
            let place = place.to_string_lossy();
            match text.strip_prefix(&*place) {
                Some(rest) => rest.is_empty() || rest.starts_with('/'),
                None => place.contains('*') && wildcard(&place, &text),
            }
        };
        self.places.iter().rfind(|(place, _)| holds(place)).map(|(_, is_secret)| *is_secret)
    }

    /// Whether a file or a folder of this name is secret. Some file systems ignore case, so we do.
    pub fn by_name(&self, name: &str, is_dir: bool) -> bool {
        let name = name.to_ascii_lowercase();
        let matches = |pattern: &str| match pattern.strip_suffix('/') {
            Some(pattern) => is_dir && wildcard(pattern, &name),
            None => !is_dir && wildcard(pattern, &name),
        };
        self.names.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|found| found.1)
    }
}
