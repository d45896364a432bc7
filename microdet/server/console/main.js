// Starts the console. Each module binds its own part of the page as it loads.
import "./calibrate.js";
import "./files.js";
import "./hand-eye.js";
import "./parts.js";
import { signIn } from "./api.js";
import { watchEdits } from "./edits.js";
import { watchLevels } from "./levels.js";
import { watchModels } from "./models.js";
import { watchCaptures } from "./review.js";
import { watchScope } from "./scope.js";
import { watchSorting } from "./simulator.js";
import { watchStatus } from "./status.js";
import { watchSettings } from "./strip.js";
import { showView } from "./views.js";

await signIn();
await watchStatus();
addEventListener("hashchange", showView);
showView();
const watches = [watchScope, watchSettings, watchSorting, watchLevels, watchEdits, watchCaptures, watchModels];
for (const watch of watches) watch();
