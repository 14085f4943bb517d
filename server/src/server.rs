//! [`Server`], the handle that a program holds.

use std::{fmt, io};

use agent_reach::Runtime;
use tokio::net::TcpListener;

use crate::auth::own_key::OwnKey;
use crate::auth::token;
use crate::connections::accept;
use crate::state::AppState;
use crate::{channel, demo, router};

/// Serves a runtime. Clones share it.
///
/// It lets in the keys under `[server]`, and whoever is [`SignedIn`](crate::SignedIn). It lets in
/// nobody else, unless there are no keys and [`Server::open_locally`] is called.
///
/// ```
/// # use agent_reach::example::KEY;
/// use reach_server::Server;
///
/// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
/// let app = Server::new(runtime).router();
/// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let url = format!("http://{}", listener.local_addr()?);
/// # tokio::spawn(axum::serve(listener, app).into_future());
/// let request = reqwest::Client::new().get(format!("{url}/v1/inbox"));
/// assert_eq!(request.bearer_auth(KEY).send().await?.status(), 200);
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct Server {
    state: AppState,
}

impl Server {
    /// Makes a server for a runtime. Beside its router, run [`Server::keep_up`].
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let app = Server::new(runtime).router();
    /// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let url = format!("http://{}", listener.local_addr()?);
    /// # tokio::spawn(axum::serve(listener, app).into_future());
    /// assert_eq!(reqwest::get(format!("{url}/v1/runs")).await?.status(), 401);
    /// # Ok(()) });
    /// ```
    pub fn new(runtime: Runtime) -> Self {
        Self {
            state: AppState::new(runtime),
        }
    }

    /// Every route, and the console at `/`. It is a router of axum 0.8, and also a `tower` service
    /// that any other server can mount.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let app = axum::Router::new().nest_service("/reach", Server::new(runtime).router());
    /// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let url = format!("http://{}", listener.local_addr()?);
    /// # tokio::spawn(axum::serve(listener, app).into_future());
    /// assert_eq!(reqwest::get(format!("{url}/reach/openapi.json")).await?.status(), 200);
    /// # Ok(()) });
    /// ```
    pub fn router(&self) -> axum::Router {
        router::build(&self.state)
    }

    /// Does the present runtime's [upkeep](Runtime::keep_up), and connects its channels to their
    /// services, until the future is dropped or that runtime shuts down. After
    /// [`Server::replace`], drop it and call this again.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime.clone());
    /// let chores = tokio::spawn(async move { server.keep_up().await });
    /// runtime.shutdown().await;
    /// chores.await?;
    /// # Ok(()) });
    /// ```
    pub async fn keep_up(&self) {
        let runtime = self.state.runtime();
        tokio::select! {
            () = runtime.keep_up() => {}
            () = channel::connect_all(&runtime) => {}
        }
    }

    /// Answers the requests of a listener until `stop` resolves, and then those under way.
    ///
    /// Unlike `axum::serve`, it closes connections that are idle, half-sent or not being read, and
    /// leaves a quarter of the process's open files to the runtime. Each request has its peer's
    /// address as axum's `ConnectInfo`.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// let url = format!("http://{}/openapi.json", listener.local_addr()?);
    /// let stop = async move {
    ///     assert!(reqwest::get(url).await.is_ok());
    /// };
    /// Server::new(runtime).serve(listener, stop).await;
    /// # Ok(()) });
    /// ```
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        accept::serve(listener, self.router(), stop).await;
    }

    /// Sends all later requests to another runtime, and returns the one before.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime);
    /// # let reloaded = agent_reach::example::builder()?.start().await?;
    /// let old = server.replace(reloaded);
    /// old.idle().await;
    /// old.shutdown().await;
    /// # Ok(()) });
    /// ```
    pub fn replace(&self, runtime: Runtime) -> Runtime {
        self.state.replace_runtime(runtime)
    }

    /// Lets callers in although the topology has no keys, and returns a code for the console.
    ///
    /// The server reads its own key from [`Topology::state_folder`], or makes it there the first
    /// time. Whoever sends that key is the client `local`; [`Server::own_key`] returns it. The
    /// first browser to open `/#code=` with the returned code is the operator. Each call reads the
    /// key again, and voids the code before. Neither opens anything while the topology has keys.
    ///
    /// Keys travel in plain text, so this is for a server that listens on loopback only.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime);
    /// let code = server.open_locally()?;
    /// println!("The console is at http://127.0.0.1:8000/#code={code}");
    /// assert!(server.own_key().is_some());
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    ///
    /// It fails, and changes nothing, if the key's file is damaged or cannot be read or made.
    ///
    /// [`Topology::state_folder`]: agent_reach::Topology::state_folder
    pub fn open_locally(&self) -> io::Result<String> {
        let own_key = OwnKey::load_or_create(&self.state.topology().state_folder())?;
        self.state.authenticator().open_locally(own_key)
    }

    /// The path and query that open the demonstration shop, such as `/demo?code=…`. There is none
    /// unless a web channel lists sample customers under `demo`.
    ///
    /// Whoever has it can chat as those customers. It stays the same for as long as this server
    /// lasts, and until this is first called the page opens for nobody.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(Server::new(runtime).demo_path()?.unwrap().starts_with("/demo?code="));
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the system gives no random numbers.
    pub fn demo_path(&self) -> io::Result<Option<String>> {
        if demo::channel_of(&self.state.topology()).is_none() {
            return Ok(None);
        }
        let new_code = token::random()?;
        let code = self.state.demo_code().get_or_init(|| new_code);
        Ok(Some(format!("/demo?code={code}")))
    }

    /// The key that programs send to a server without keys. There is none before
    /// [`Server::open_locally`], and none while the topology has keys.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime);
    /// assert!(server.own_key().is_none());
    /// server.open_locally()?;
    /// assert!(server.own_key().is_some());
    /// # Ok(()) });
    /// ```
    pub fn own_key(&self) -> Option<OwnKey> {
        if self.state.topology().has_keys() {
            return None;
        }
        self.state.authenticator().own_key()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
