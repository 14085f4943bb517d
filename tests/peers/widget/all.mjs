// The widget's tests. They run in one process, so that they share one browser. `REACH` names the binary.

import "./talking.mjs";
import "./connection.mjs";
import "./visitors.mjs";
import "./photos.mjs";
import "./text.mjs";
import "./screens.mjs";
import "./team.mjs";
