// The console's tests. They run in one process, so that they share one browser. `REACH` names the binary.

import "./deciding.mjs";
import "./truth.mjs";
import "./team.mjs";
import "./place.mjs";
import "./words.mjs";
import "./controls.mjs";
import "./analyst.mjs";
import "./screens.mjs";
