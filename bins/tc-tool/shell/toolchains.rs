//! The parts of this machine, outside the workspace, that everyday commands need.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use tc_config::paths;

/// The system. `/etc/resolv.conf` and the like are often links into `/run`.
const SYSTEM: &str = "
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix /gnu/store /snap /proc /sys
    /etc/resolv.conf /run/current-system /var/lib/dpkg /var/lib/apt /var/lib/rpm /var/lib/pacman
    /var/cache/man /var/cache/fontconfig /home/linuxbrew/.linuxbrew";

/// Toolchains, and the settings without which they misbehave.
const TOOLCHAINS: &str = "
    $RUSTUP_HOME $CARGO_HOME/bin $CARGO_HOME/config.toml $CARGO_HOME/config $PYENV_ROOT $NVM_DIR
    $VIRTUAL_ENV $CONDA_PREFIX $GOROOT $JAVA_HOME ~/.rbenv ~/.asdf ~/.volta ~/.sdkman ~/.ghcup ~/.opam
    ~/.local/lib ~/.local/pipx ~/.local/share/pipx ~/.local/share/mise ~/.local/share/fnm
    ~/.local/share/uv/python ~/.local/share/uv/tools ~/.local/share/virtualenvs ~/.tool-versions
    ~/.config/mise ~/.config/pip ~/.config/uv ~/.config/go/env $RIPGREP_CONFIG_PATH $SSL_CERT_DIR";

/// The authorities that a company's proxy makes its users add.
const CERTIFICATES: &str = "
    $SSL_CERT_FILE $CURL_CA_BUNDLE $REQUESTS_CA_BUNDLE $NODE_EXTRA_CA_CERTS $GIT_SSL_CAINFO $PIP_CERT
    $CARGO_HTTP_CAINFO";

/// What toolchains download and build. None is on `PATH` or holds settings.
const CACHES: &str = "
    $CARGO_HOME/registry $CARGO_HOME/git $CARGO_HOME/.package-cache $CARGO_HOME/.global-cache
    $CARGO_HOME/.package-cache-mutate ~/.npm ~/.local/share/pnpm/store ~/.bun/install/cache
    ~/.yarn/berry/cache $GOPATH/pkg ~/.m2/repository ~/.gradle/caches $XDG_CACHE_HOME/pip
    $XDG_CACHE_HOME/uv $XDG_CACHE_HOME/pypoetry $XDG_CACHE_HOME/yarn $XDG_CACHE_HOME/pnpm
    $XDG_CACHE_HOME/node $XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/deno $XDG_CACHE_HOME/go-build
    $XDG_CACHE_HOME/ccache $XDG_CACHE_HOME/composer";

/// What a variable in those lists means when it is not set.
const DEFAULTS: [(&str, &str); 7] = [
    ("CARGO_HOME", "~/.cargo"),
    ("GOPATH", "~/go"),
    ("NVM_DIR", "~/.nvm"),
    ("PYENV_ROOT", "~/.pyenv"),
    ("RUSTUP_HOME", "~/.rustup"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
];

/// Caches whose tool fails if it cannot make them, with the variable that moves each.
const MOVABLE_CACHES: [(&str, &str); 3] = [
    ("npm_config_cache", "~/.npm"),
    ("GOCACHE", "$XDG_CACHE_HOME/go-build"),
    ("UV_CACHE_DIR", "$XDG_CACHE_HOME/uv"),
];

/// The system, the toolchains, and each folder on `PATH` with the libraries beside it.
pub fn readable() -> Vec<PathBuf> {
    let mut found = expand_all(SYSTEM);
    found.extend(expand_all(TOOLCHAINS));
    for dir in on_path() {
        if dir.ends_with("bin") && !dir.starts_with("/usr") {
            let beside = ["lib", "libexec", "include", "pyvenv.cfg"];
            found.extend(beside.map(|name| dir.with_file_name(name)));
        }
        found.push(dir);
    }
    found
}

/// Where among those people keep secrets too, each with how many levels below it they do.
pub fn shared_with_secrets() -> Vec<(PathBuf, u32)> {
    let is_own =
        |dir: &PathBuf| !["/usr", "/bin", "/sbin", "/nix"].iter().any(|it| dir.starts_with(it));
    let scripts = on_path().into_iter().filter(|dir| dir.is_absolute() && is_own(dir));
    scripts.map(|dir| (dir, 0)).chain([("/etc".into(), 1), ("/opt".into(), 1)]).collect()
}

fn on_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

pub fn certificates() -> Vec<PathBuf> {
    expand_all(CERTIFICATES)
}

pub fn caches() -> Vec<PathBuf> {
    expand_all(CACHES)
}

/// Makes cargo's caches if cargo is installed: they cannot be moved, and a command cannot make them.
pub fn make_caches() {
    for cache in expand_all("$CARGO_HOME/registry $CARGO_HOME/git") {
        let _ = fs::create_dir(cache);
    }
}

/// Variables that send to `tmp` the caches that a command could not write.
pub fn moved_caches(tmp: &Path, may_write: bool) -> Vec<(&'static str, PathBuf)> {
    let is_usable = |cache| may_write && expand(cache).is_some_and(|cache| cache.exists());
    let unusable = MOVABLE_CACHES.into_iter().filter(|(_, cache)| !is_usable(cache));
    unusable.map(|(variable, _)| (variable, tmp.join(variable))).collect()
}

pub fn expand_all(list: &str) -> Vec<PathBuf> {
    list.split_whitespace().filter_map(expand).collect()
}

fn expand(entry: &str) -> Option<PathBuf> {
    let Some(entry) = entry.strip_prefix('$') else {
        return Some(paths::expand_home(entry.as_ref()));
    };
    let mut parts = entry.split('/');
    let name = parts.next()?;
    let default = || expand(DEFAULTS.iter().find(|(known, _)| *known == name)?.1);
    let mut path =
        env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute()).or_else(default)?;
    path.extend(parts);
    Some(path)
}
