export const EXPRESSION_KEYWORDS =
  "and or not in between like is null true false case when then else end cast as mod timestamp".split(" ");
