// The template tag that all components are written with. What it is given stays text, and never becomes markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
