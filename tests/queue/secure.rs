//! Each kind of NATS credential, and TLS.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use nkeys::KeyPair;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};

use super::*;

/// With these variables a job runs. Without any one of them, it is exit 77.
fn assert_needs(url: &str, vars: &[(&str, String)]) {
    let mut home = Home::new();
    let _provider = home.serve([echo()]);
    vars.iter().for_each(|(name, value)| home.set_env(name, value));
    let _worker = worker(&home, url, &[]);
    assert_echoed(&submit(&home, url, &lines(2), &[]).ok(), 2);
    for (name, value) in vars {
        home.env.remove(*name);
        assert_has(&submit(&home, url, &lines(2), &[]).exits(77).stderr, name);
        home.set_env(name, value);
    }
}

fn file(home: &Home, name: &str, text: &str) -> String {
    home.put(name, text).display().to_string()
}

#[test]
fn a_password_comes_from_the_environment_and_never_from_the_url() {
    let nats = Nats::with("authorization {user: ada, password: open-sesame}");
    assert_needs(
        &nats.url,
        &[("NATS_USER", "ada".into()), ("NATS_PASSWORD", "open-sesame".into())],
    );
    let refused =
        submit(&Home::new(), &nats.url.replace("//", "//ada:open-sesame@"), "", &[]).exits(2);
    assert_has(&refused.stderr, "NATS_PASSWORD");
    assert_lacks(&refused.stderr, "open-sesame");
}

#[test]
fn an_nkey_is_read_from_its_file() {
    let user = KeyPair::new_user();
    let nats = Nats::with(&format!("authorization {{users: [{{nkey: {}}}]}}", user.public_key()));
    assert_needs(
        &nats.url,
        &[("NATS_NKEY", file(&nats.home, "seed", &(user.seed().unwrap() + "\r\n")))],
    );
}

#[test]
fn a_credentials_file_opens_a_server_that_has_an_operator() {
    let jwt = |issuer: &KeyPair, subject: &KeyPair, mut nats: Value| {
        nats["version"] = json!(2);
        let claims = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats});
        let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
    };
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let accounts = json!({
        system.public_key(): jwt(&operator, &system, json!({"type": "account"})),
        account.public_key(): jwt(&operator, &account, json!({"type": "account", "limits": limits})),
    });
    let nats = Nats::with(&format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {accounts:#}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
    ));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let claims = json!({"type": "user", "subs": -1, "data": -1, "payload": -1});
    let creds = block("NATS USER JWT", jwt(&account, &user, claims))
        + &block("USER NKEY SEED", user.seed().unwrap());
    assert_needs(&nats.url, &[("NATS_CREDS", file(&nats.home, "user.creds", &creds))]);
}

#[test]
fn tls_checks_both_ends() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority =
        CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let files = Home::new();
    let [ca, cert, key] =
        [("ca", authority.pem()), ("cert", leaf.pem()), ("key", key.serialize_pem())]
            .map(|(name, pem)| file(&files, name, &pem));
    let nats = Nats::with(&format!(
        "tls {{cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true, timeout: 30}}"
    ));
    assert_needs(
        &nats.url.replace("nats:", "tls:"),
        &[("NATS_CA", ca), ("NATS_CERT", cert), ("NATS_KEY", key)],
    );
}
