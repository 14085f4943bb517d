//! The `[models.default]` table that `reach init --provider` writes, and what to do next for it.

use serde_json::Value;

/// What the sample needs in order to run on one provider.
pub(crate) struct Preset {
    /// Its `provider` in a topology.
    pub name: &'static str,
    /// A model that calls tools and is quick enough for a chat. With none, the user must name one.
    model: Option<&'static str>,
    host: Host,
}

/// Where a provider's models run.
enum Host {
    /// At a service, whose key is in this environment variable.
    Service(&'static str),
    /// At the user's own Azure resource.
    Azure,
    /// In Ollama on this machine.
    Ollama,
    /// In another server on this machine.
    OwnServer,
    /// In this process.
    Process,
}

const AZURE_ADDRESS: &str = "AZURE_OPENAI_ENDPOINT";
const AZURE_KEY: &str = "AZURE_OPENAI_API_KEY";

/// The model of a provider that needs no name for it.
const ITS_OWN: Option<&str> = Some("");

#[rustfmt::skip]
pub(crate) static PRESETS: [Preset; 15] = [
    preset("openai",           Some("gpt-5.4-mini"),         Host::Service("OPENAI_API_KEY")),
    preset("openai-responses", Some("gpt-5.4-mini"),         Host::Service("OPENAI_API_KEY")),
    preset("anthropic",        Some("claude-sonnet-5"),      Host::Service("ANTHROPIC_API_KEY")),
    preset("azure",            None,                         Host::Azure),
    preset("gemini",           Some("gemini-flash-latest"),  Host::Service("GEMINI_API_KEY")),
    preset("deepseek",         Some("deepseek-flash"),       Host::Service("DEEPSEEK_API_KEY")),
    preset("qwen",             Some("qwen3.7-plus"),         Host::Service("DASHSCOPE_API_KEY")),
    preset("kimi",             Some("kimi-k2.6"),            Host::Service("MOONSHOT_API_KEY")),
    preset("glm",              Some("glm-5.3-flash"),        Host::Service("ZHIPUAI_API_KEY")),
    preset("mistral",          Some("mistral-large-latest"), Host::Service("MISTRAL_API_KEY")),
    preset("openrouter",       Some("openai/gpt-5.4-mini"),  Host::Service("OPENROUTER_API_KEY")),
    preset("ollama",           Some("qwen2.5:7b"),           Host::Ollama),
    preset("vllm",             None,                         Host::OwnServer),
    preset("llama.cpp",        ITS_OWN,                      Host::OwnServer),
    preset("local",            ITS_OWN,                      Host::Process),
];

const fn preset(name: &'static str, model: Option<&'static str>, host: Host) -> Preset {
    Preset { name, model, host }
}

/// A provider, with one of its models.
pub(crate) struct ModelChoice {
    preset: &'static Preset,
    model: String,
}

impl ModelChoice {
    /// The named model, or else the provider's default. The error says what to pass instead.
    pub(crate) fn new(provider: &str, model: Option<&str>) -> Result<Self, String> {
        let Some(preset) = PRESETS.iter().find(|preset| preset.name == provider) else {
            return Err(format!("there is no provider `{provider}`"));
        };
        let Some(model) = model.or(preset.model) else {
            return Err(format!(
                "`{provider}` has no default model; name yours with `--model NAME`"
            ));
        };
        Ok(Self {
            preset,
            model: model.into(),
        })
    }

    /// The keys of its table, one a line. A key is left to the environment.
    pub(crate) fn keys(&self) -> String {
        let mut keys = format!("provider = \"{}\"\n", self.preset.name);
        if !self.model.is_empty() {
            // A JSON string is also a TOML string.
            keys += &format!("model = {}\n", Value::from(self.model.as_str()));
        }
        match self.preset.host {
            Host::Service(variable) => keys += &format!("api_key = \"${{{variable}}}\"\n"),
            Host::Azure => {
                keys += &format!("base_url = \"${{{AZURE_ADDRESS}}}\"\n");
                keys += &format!("api_key = \"${{{AZURE_KEY}}}\"\n");
            }
            Host::Ollama | Host::OwnServer | Host::Process => {}
        }
        keys
    }

    /// The environment variables that its table reads.
    pub(crate) fn variables(&self) -> Vec<&'static str> {
        match self.preset.host {
            Host::Service(variable) => vec![variable],
            Host::Azure => vec![AZURE_ADDRESS, AZURE_KEY],
            Host::Ollama | Host::OwnServer | Host::Process => Vec::new(),
        }
    }

    /// What the user must do before the model answers, as lines for a shell.
    pub(crate) fn preparations(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for variable in self.variables() {
            lines.push(format!("export {variable}=..."));
        }
        match self.preset.host {
            Host::Ollama => {
                let model = shlex::try_quote(&self.model).unwrap_or_default();
                lines.push(format!("ollama pull {model}"));
            }
            Host::OwnServer => lines.push(format!(
                "# Start {}. If it is not on its usual port here, set `base_url`.",
                self.preset.name
            )),
            Host::Service(_) | Host::Azure | Host::Process => {}
        }
        lines
    }

    /// Whether the model runs in this process.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.preset.host, Host::Process)
    }
}
