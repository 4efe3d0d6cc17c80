/** The names that Kumi reserves. This file imports nothing, so that the dashboard can use them without zod. */

/** The member that every thread has, and that owns a job unless another is named. */
export const LEAD = "lead";

/** The thread that a job goes to when none is named. */
export const MAIN_THREAD = "main";

/** The sender or addressee when it is a person. */
export const HUMAN = "human";

/** The sender when it is Kumi's own code. */
export const SYSTEM = "system";

/** The addressee of mail to every member. */
export const EVERYONE = "all";
