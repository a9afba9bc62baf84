export const MORE_MAP = {};
