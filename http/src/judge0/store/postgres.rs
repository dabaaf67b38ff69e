//! A PostgreSQL server, which several replicas share.

use std::{path::Path, time::Duration};

use glovebox_common::{text::error_chain, tls};
use glovebox_runtime::config::read_line;
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore, pki_types::CertificateDer};
use tokio::{sync::Semaphore, time::timeout};
use tokio_postgres::{
    Client, Config, GenericClient,
    config::SslMode,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::sql::{Dialect, Row, Statement, StoreError, Value};

const DIALECT: Dialect = Dialect {
    now: "CAST(extract(epoch FROM now()) * 1000 AS BIGINT)",
    serial_key: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    skip_locked: "FOR UPDATE SKIP LOCKED",
};
const MAX_CONNECTIONS: usize = 8;
/// For a whole transaction, with the wait for a connection.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

struct Connection {
    client: Client,
    _driver: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Postgres {
    /// With `ca`, the connection must use TLS. Without one, it never does.
    pub fn new(url_file: &Path, ca: Option<&Path>) -> Result<Self, StoreError> {
        let url = read_line(url_file).map_err(StoreError::new)?;
        // The parser's own words may quote the password.
        let mut config: Config = url.parse().map_err(|_| {
            let form = "postgresql://USER:PASSWORD@HOST/DATABASE, where sslmode may be disable, prefer or require";
            StoreError::new(format!("{}: expected a URL such as {form}", url_file.display()))
        })?;
        let mut roots = RootCertStore::empty();
        if let Some(file) = ca {
            for certificate in tls::read_pem::<CertificateDer<'_>>(file).map_err(StoreError::new)? {
                roots.add(certificate).map_err(StoreError::new)?;
            }
            config.ssl_mode(SslMode::Require);
        } else if config.get_ssl_mode() == SslMode::Require {
            return Err(StoreError::new(
                "the URL requires TLS, so `postgres_ca` must name the server's CA",
            ));
        } else {
            config.ssl_mode(SslMode::Disable);
        }
        let tls = ClientConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .map_err(StoreError::new)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
            turns: Semaphore::new(MAX_CONNECTIONS),
            idle: Mutex::default(),
        })
    }

    /// A connection that fails, or whose caller gives up, is closed and not used again.
    pub async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>, StoreError> {
        let work = async {
            let _turn = self.turns.acquire().await;
            let mut connection = self.connection().await?;
            let rows = if statements.len() == 1 {
                execute(&connection.client, &statements).await?
            } else {
                let transaction = connection.client.transaction().await?;
                let rows = execute(&transaction, &statements).await?;
                transaction.commit().await?;
                rows
            };
            self.idle.lock().push(connection);
            Ok(rows)
        };
        let late = |_| {
            StoreError::new(format!(
                "PostgreSQL did not answer within {} s",
                TIMEOUT.as_secs()
            ))
        };
        let failed = |cause: tokio_postgres::Error| {
            StoreError::new(format!("PostgreSQL: {}", error_chain(&cause)))
        };
        timeout(TIMEOUT, work).await.map_err(late)?.map_err(failed)
    }

    async fn connection(&self) -> Result<Connection, tokio_postgres::Error> {
        let open =
            std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| !idle.client.is_closed());
        if let Some(connection) = open {
            return Ok(connection);
        }
        let (client, driver) = self.config.connect(self.tls.clone()).await?;
        Ok(Connection {
            client,
            _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
        })
    }
}

async fn execute(
    client: &impl GenericClient,
    statements: &[Statement],
) -> Result<Vec<Row>, tokio_postgres::Error> {
    let mut rows = Vec::new();
    for Statement { sql, parameters } in statements {
        let parameters: Vec<_> = parameters.iter().map(typed).collect();
        rows = client.query_typed(&DIALECT.spell(sql), &parameters).await?;
    }
    let read = |row: &tokio_postgres::Row| {
        let column = |index| match (row.try_get(index), row.try_get(index)) {
            (Ok(number), _) => Value::Integer(number),
            (_, Ok(text)) => Value::Text(text),
            _ => Value::Null,
        };
        Row((0..row.len()).map(column).collect::<Vec<_>>().into_iter())
    };
    Ok(rows.iter().map(read).collect())
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Null => (&None::<&str>, Type::TEXT),
        Value::Integer(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
    }
}
