//! The list of secrets.

use std::path::Path;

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
    files: Vec<Pattern>,
    folders: Vec<Pattern>,
    places: Vec<Pattern>,
}

#[derive(Debug)]
struct Pattern {
    text: String,
    has_wildcard: bool,
    /// Otherwise a match is exempt.
    is_secret: bool,
}

impl Pattern {
    fn new(text: String, is_secret: bool) -> Self {
        Self { has_wildcard: text.contains('*'), text, is_secret }
    }

    fn matches_name(&self, name: &str) -> bool {
        // Every file of a tree meets every pattern, and the last byte settles nearly all.
        let last = self.text.as_bytes().last();
        (last == name.as_bytes().last() || last == Some(&b'*')) && wildcard(&self.text, name)
    }

    fn holds(&self, path: &str) -> bool {
        match path.strip_prefix(&self.text) {
            Some(rest) => rest.is_empty() || rest.starts_with('/'),
            None => self.has_wildcard && wildcard(&self.text, path),
        }
    }
}

impl Patterns {
    pub fn new(workspace: &Path, added: &[String]) -> Self {
        let mut patterns = Self::default();
        let built_in = NAMES.split_whitespace().chain(PLACES.split_whitespace());
        for pattern in built_in.chain(added.iter().map(String::as_str)) {
            let (pattern, is_secret) =
                pattern.strip_prefix('!').map_or((pattern, true), |exempt| (exempt, false));
            let bare = pattern.trim_end_matches('/');
            if bare.contains('/') {
                patterns.add_place(&workspace.join(paths::expand_home(bare.as_ref())), is_secret);
            } else {
                let list =
                    if bare == pattern { &mut patterns.files } else { &mut patterns.folders };
                list.push(Pattern::new(bare.to_ascii_lowercase(), is_secret));
            }
        }
        patterns
    }

    pub fn add_place(&mut self, path: &Path, is_secret: bool) {
        let real = resolve(path).unwrap_or_else(|_| path.into());
        self.places.push(Pattern::new(real.to_string_lossy().into(), is_secret));
    }

    /// The secret places that are named without a wildcard.
    pub fn places(&self) -> impl Iterator<Item = &Path> {
        let literal = self.places.iter().filter(|place| !place.has_wildcard);
        literal.map(|place| Path::new(&place.text)).filter(|it| self.by_place(it) == Some(true))
    }

    /// Whether a place may lie below `dir`.
    pub fn has_place_below(&self, dir: &str) -> bool {
        self.places.iter().any(|place| place.has_wildcard || place.text.starts_with(dir))
    }

    /// What the list says of where `path` is, if anything.
    pub fn by_place(&self, path: &Path) -> Option<bool> {
        let path = path.to_string_lossy();
        self.places.iter().rfind(|place| place.holds(&path)).map(|place| place.is_secret)
    }

    /// Whether a file or a folder of this name is secret. Some file systems ignore case, so we do.
    pub fn by_name(&self, name: &str, is_dir: bool) -> bool {
        let (list, name) =
            (if is_dir { &self.folders } else { &self.files }, name.to_ascii_lowercase());
        list.iter()
            .rfind(|pattern| pattern.matches_name(&name))
            .is_some_and(|found| found.is_secret)
    }
}
